/** The native code is missing, or doesn't load here. */
export class UnusableError extends Error {}

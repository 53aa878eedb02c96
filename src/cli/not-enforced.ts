/** The warnings at start-up about what this system can't enforce, of a sandbox and of a memory cap. */
export function notEnforced(ofSandbox: string[] | undefined, maxMemory: number | undefined): string[] {
  const ofCap =
    maxMemory && process.platform !== 'linux' ? ["On this system the memory cap covers only R's own objects"] : []
  return [...(ofSandbox ?? []), ...ofCap].map((gap) => `not enforced: ${gap}`)
}

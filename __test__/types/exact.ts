// tsc checks the files in this folder, and nothing runs them.

/** TypeScript compares these two function types by identity, so `any`, `readonly` and optional keys all count. */
type IsSame<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false

interface Check<Actual> {
  is<Expected>(...mismatch: IsSame<Actual, Expected> extends true ? [] : [{ actual: Actual; expected: Expected }]): void
}

/** `type<A>().is<B>()` compiles only if the two types are exactly the same. */
export declare function type<Actual>(): Check<Actual>

/** The same check for the type of an expression. */
export declare function typeOf<Actual>(value: Actual): Check<Actual>

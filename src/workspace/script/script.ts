// What a client asks of a script, and what it gets.

export interface ScriptWish {
  /** A variable, or else a file. By default the script is of every variable, and of the files that the code wrote. */
  name?: string
  /** A new file to write it to, from R's working folder. One that ends in `.qmd` is a Quarto document. */
  path?: string
  /** By default it is checked if the check can be confined. True checks it even if not, and false never does. */
  check?: boolean
}

/**
 * - `same`: a fresh R has run the script, and got what the session has. Only this is a proof.
 * - `different`: it ran, and got something else.
 * - `failed`: it stopped with an error.
 * - `ran`: it ran, and made nothing that can be compared.
 * - `unchecked`: it was not run.
 */
export type Verdict = 'same' | 'different' | 'failed' | 'ran' | 'unchecked'

export interface Script {
  text: string
  /** The absolute path that it was written to. */
  path: string | null
  verdict: Verdict
  /** The verdict and all else that a reader should know, in sentences. */
  summary: string
  /** Whether it has only the statements that are needed, or all that survive. */
  extent: 'needed' | 'all'
  /** How many of the session's statements it has, and how many ran and were not undone. */
  statements: { kept: number; total: number }
  /** A sentence for each variable or file that came out otherwise, or the error. */
  differences: string[]
  /** The first statement whose result was another, or the one that failed. */
  culprit: { line: number; code: string } | null
  /** The variables that could not be compared, such as connections. */
  uncompared: string[]
  packages: { name: string; version: string }[]
  /** The files that it reads and doesn't write first, as far as the check has seen. */
  inputs: string[]
  /** The lines in which a secret is masked. */
  masked: number[]
}

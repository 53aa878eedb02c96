// Secrets in environment variables, by the same names and the same looks as in code.
import { maskSecrets } from './mask.js'
import { isSecret, Suspicion, suspicionOf } from './suspicion.js'
import { findInText, type SecretTest } from './text.js'

/** The shell's working folders. A `PWD` that is no path is a database's password. */
const FOLDER_VARIABLE = /^(?:OLD)?PWD=\//

/** A variable's value is the real thing, so `$ecret` or `{word}` there is a password, and not a placeholder for one. */
const isRealSecret: SecretTest = (value, suspicion) =>
  suspicion === Suspicion.certain ? value !== '' : isSecret(value, suspicion)

/** Whether the variable is named as a secret, or has one anywhere in its value. */
export function isSecretVariable(name: string, value: string): boolean {
  if (FOLDER_VARIABLE.test(`${name}=${value}`)) return false
  const suspicion = suspicionOf(name, true)
  if (suspicion >= Suspicion.likely || isSecret(value, suspicion)) return true
  let holdsSecret = maskSecrets(value) !== value
  findInText(value, () => (holdsSecret = true), isRealSecret)
  return holdsSecret
}

// Whether a value is a secret depends on its name and on how it looks. The more suspect the name is, the less the value
// has to look like a secret.

/** What a name says of its value. A greater number is a stronger suspicion. */
export const Suspicion = {
  none: 0,
  /** As for `key`, which is mostly a column. The value is a secret if a machine seems to have generated it. */
  possible: 1,
  /** As for `token`. The value is a secret unless it reads as an ordinary word or name. */
  likely: 2,
  /** As for `password`. The value is a secret unless it only says where the secret is. */
  certain: 3,
} as const
export type Suspicion = (typeof Suspicion)[keyof typeof Suspicion]

/** Only the end of a longer name is looked at. */
export const LONGEST_NAME = 80

/** A quick first test, which most names fail. Every pattern in `NAMES` must contain one of these. */
const HINT = /pass|pw|secret|key|token|auth|bearer|cred|cookie|jwt|sig|pat(?!h|te|ch)/i

/** The words of a name, as `wordsOf` gives them, from the strongest suspicion to the weakest. */
const NAMES: [Suspicion, string][] = [
  [
    Suspicion.certain,
    `pass_?(?:words?|wd|phrase|code)|pwd|secret|authorization|_bearer|sshpass
    |_(?:db|database|user|admin|root|smtp|mail|email|ftp|ssh|proxy|pg|mysql|sql|redis)_?(?:pass|pw)
    |(?:api|secret)_?key|_(?:access|private|auth|account|client|consumer|app|license|encryption|signing|subscription)_?key
    |(?:api|auth|access|refresh|bearer|secret|security|session|private|personal|github|gitlab|slack|_gh|_hf|_bot|_app)_?token
    |_(?:github|gitlab|gh)_pat`,
  ],
  [Suspicion.likely, 'token|_pass|_pw|_o?auth|_cred(?:ential)?s?|secrets|api_?keys|_cookies?|_jwt'],
  [Suspicion.possible, 'keys?|tokens|_pat|_sig|_signature'],
]
const NAME_PATTERNS = NAMES.map(([suspicion, words]) => {
  const source = words.replace(/\s/g, '')
  return { suspicion, atEnd: new RegExp(`(?:${source})_$`), anywhere: new RegExp(`(?:${source})_`) }
})

/** The names of environment variables often run their words together, as in `ACCESSTOKENPROD` or `LDAPPASS`. */
const RUN_TOGETHER =
  /secret|passw(?:or)?d|passphrase|credential|token(?!i[sz])|apikey|key_?id|(?<!by|com|ask)pass_|(?:auth|creds|jwt|git(?:hub|lab)pat)_/

/** A name that ends like this describes a secret, and doesn't hold it. */
const DESCRIPTION =
  /_(?:file|filename|path|dir|url|uri|endpoint|name|id|type|env|var|col|column|field|label|prompt|pattern|regex|method|header|length|size)s?_$/

/** A variable or a slot in a template: `$NAME`, `${name}`, `$(command)`, `%NAME%`, `<name>`, `{name}` or `{f(x)}`. */
const REFERENCE =
  /^(?:\$[A-Z_]+|\$\{[^}]*\}|\$\(.*|%[A-Z_]+%|<[A-Za-z_ -]+>|\{\{?(?:[a-z_.$ ]+|[A-Z_]+|[\w.:]+\(.*\))\}\}?)$/
/** What stands between secrets or in place of one: a separator, a format for `sprintf()`, stars, or a switch. */
const FILLER = /^(?:(?:[\s:;,=_./-]|%s)*|\W|\*+|true|false|yes|no|none|oauth\d)$/i
/** The word before the secret in an `Authorization` header. */
const SCHEME = /^(?:bearer|basic|token|key)(?: +|$)/i
const PATH =
  /^(?:~|\.\.?|[A-Z]:|\/(?:home|Users|root|tmp|var|etc|usr|opt|mnt|run|srv))(?:[/\\]|$)|^[\w./-]+\.(?:json|rds|pem|txt|ya?ml|csv)$/
/** A colour is no secret, as in `c(pass = "#00AA00", fail = "red")` for a chart. */
const COLOUR =
  /^(?:#[\dA-Fa-f]{6,8}|[a-z]*(?:green|blue|red|gr[ae]y|orange|yellow|gold|cyan|purple|chartreuse)\d{1,3})$/
/** Keys of tables or settings, and counts of tokens, which are no secrets even in the environment. */
const NO_CREDENTIAL =
  /_(?:(?:sort|primary|foreign|partition|join|group|index|git_config)_keys?|(?:max|min|n|num)_tokens)_$/
const WORD_PART = /[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+/g
/** Only the start of a longer value is looked at. */
const LONGEST_VALUE = 200

export function hasSuspectWord(text: string): boolean {
  return HINT.test(text)
}

/** `isEnvironment` is for an environment variable, where even `KEY` or `TOKEN` means a secret, wherever it is in the name. */
export function suspicionOf(name: string, isEnvironment = false): Suspicion {
  const end = name.slice(-LONGEST_NAME)
  if (!hasSuspectWord(end)) return Suspicion.none
  const words = wordsOf(end)
  if (isEnvironment) return suspicionOfVariable(words)
  if (DESCRIPTION.test(words)) return Suspicion.none

  for (const { suspicion, atEnd, anywhere } of NAME_PATTERNS) {
    if (!anywhere.test(words)) continue
    // A name such as `password_prod` says less than `prod_password` does.
    if (!atEnd.test(words)) return suspicion === Suspicion.certain ? Suspicion.likely : Suspicion.possible
    if (NO_CREDENTIAL.test(words)) return Suspicion.possible
    return suspicion === Suspicion.possible && /^[A-Z\d_]+_KEY$/.test(end) ? Suspicion.likely : suspicion
  }
  return Suspicion.none
}

function suspicionOfVariable(words: string): Suspicion {
  if (NO_CREDENTIAL.test(words) && suspicionOfVariable(words.replace(NO_CREDENTIAL, '_')) === Suspicion.none)
    return Suspicion.possible
  if (NAME_PATTERNS.some(({ atEnd }) => atEnd.test(words))) return Suspicion.certain
  // Even a name that seems only to describe a secret can hold one, as `AUTH_HEADER` and `VAULT_SECRET_ID` do.
  const isSuspect = RUN_TOGETHER.test(words) || NAME_PATTERNS.some(({ anywhere }) => anywhere.test(words))
  return isSuspect ? Suspicion.likely : Suspicion.none
}

/** `dbPassword2`, `DB_PASSWORD` and `db.password` all give `_db_password_`. */
export function wordsOf(name: string): string {
  return `_${name}_`.replace(/[^A-Za-z]+|(?<=[a-z])(?=[A-Z])/g, '_').toLowerCase()
}

export function isSecret(text: string, suspicion: Suspicion): boolean {
  if (suspicion === Suspicion.none) return false
  const value = text.slice(0, LONGEST_VALUE).replace(SCHEME, '')
  if (FILLER.test(value) || REFERENCE.test(value) || PATH.test(value)) return false
  if (suspicion === Suspicion.certain || /^(?:sk-|[sr]k_live_|gh[pousr]_|xox[abp]-)[\w-]{3}/.test(value)) return true
  return looksGenerated(value) || (suspicion === Suspicion.likely && looksLikePassword(value))
}

/** Whether the text is in hexadecimal or base 64, say, and not made of words. */
export function looksGenerated(text: string): boolean {
  // In a URL, such as Azure's signed ones, three of base 64's characters are escaped.
  const value = text.slice(0, LONGEST_VALUE).replace(/%(?:2B|2F|3D)/gi, decodeURIComponent)
  if (value.length < 12 || /[^\w+/=.:~-]/.test(value)) return false
  if (/^(?=.*[a-f])(?=.*\d)[\da-f-]{16,}$/i.test(value)) return true
  const runs = value.match(/[A-Za-z\d]+/g) ?? []
  const parts = value.match(WORD_PART) ?? []
  // Words are long, or have separators between them. Random text changes case, or to digits, every few characters.
  const changes = parts.length - runs.length
  return (
    changes >= value.length / 4 ||
    parts.some((part) => part.length >= 20) ||
    runs.some((run) => run.length >= 24 && /\d/.test(run))
  )
}

function looksLikePassword(text: string): boolean {
  // A header may hold several cookies.
  const [value = ''] = text.split('; ', 1)
  if (value.length < 6 || /[\s\\[\](){}<>|,]|:\/\//.test(value)) return false
  // Ordinary names can hold digits too: a counter at the end, as in `ngram_2`, or a 2 for "to", as in `word2vec`.
  if (/^[A-Za-z_.-]+[_.-]\d{1,2}$/.test(value)) return false
  if (COLOUR.test(value) || /^[a-z]{3,}2[a-z]{3,}$/.test(value)) return false
  return /\d|[A-Za-z][!@#]|secret/.test(value) || /^[a-z-]{16,}$/.test(value)
}

// Secrets in text that is not R code: strings, comments and shell commands.
//
// Every pattern here must take linear time. Whatever one repeats is either bounded, or is a single class of characters
// at its end, which the search then skips.
import { hasSuspectWord, isSecret, LONGEST_NAME, looksGenerated, Suspicion, suspicionOf } from './suspicion.js'

/** Takes the position of a secret. */
export type Found = (start: number, end: number) => void

/** Decides whether a value is a secret. `isBare` says that it stands in no quotes. */
export type SecretTest = (value: string, suspicion: Suspicion, isBare: boolean) => boolean

/** Issuers begin their keys with these, so that the keys can be recognised. */
const KEY_PREFIXES = [
  /sk-|xai-|pplx-|[sr]k_(?:live|test)_|whsec_|shpat_|dop_v1_|xox[abeprs]-|xapp-/,
  /gh[pousr]_|github_pat_|glpat-|pypi-|AIza|ya29\.|GOCSPX-|(?:[ps]k\.)?eyJ/,
  // Ordinary names begin with these too, so they count only before a long run of a key's characters.
  /(?:hf_|npm_|gsk_|r8_|dapi|hvs\.)(?=[A-Za-z\d]{20})|SG\.(?=[\w-]{22}\.)/,
].map(({ source }) => source)
const KEY = new RegExp(
  String.raw`(?:(?<![A-Za-z\d])|(?<=\\[nrt]))(?:A[KS]IA[A-Z\d]{16}\b|(${KEY_PREFIXES.join('|')})[\w-]{11}[\w.-]*\w)`,
  'g',
)

/** The one group of each pattern is the value, which ends where the match ends. */
const PATTERNS: [RegExp, Suspicion][] = [
  // The password of a URL may itself hold an `@`. Digits before a `?` are a port.
  [/:\/\/[^\s:/"'`]{0,200}:(?!\d{1,5}\?)([^\s/"'`]{1,2000})(?=@)/g, Suspicion.certain],
  // A slash ends the host of a valid URL, but people leave slashes in passwords unescaped.
  [/:\/\/[\w.-]{1,100}:([A-Za-z][^\s:@"'`]{1,100})(?=@)/g, Suspicion.certain],
  [/:\/\/([\w-]{1,200})(?=@)/g, Suspicion.possible],
  [/jdbc:oracle:\w{1,10}:\w{1,100}\/([^\s@"']{1,200})(?=@)/g, Suspicion.certain],
  [/(?:hooks\.slack\.com\/services|discord\.com\/api\/webhooks)\/([\w/-]+)/g, Suspicion.possible],
  [/\bBearer ([\w.~+/=-]+)/g, Suspicion.likely],
  [/\bBasic ([A-Za-z\d+/=]+)/g, Suspicion.possible],
  [/PRIVATE KEY(?: BLOCK)?-----(?:\s{1,2}Proc-Type:[^-]{1,40}-Info: [\w-]{1,40},)?([\s\w+/=\\]+)/g, Suspicion.certain],
  [/\b(?:identified by|password) '(?!")([^'\n]{1,200})(?=')/gi, Suspicion.certain],
  [/\bcurl (?:(?!curl )[^\n|;]){0,300}?(?<= )(?:-u|--user)[ =]?\\?["']?[^\s:]{1,100}:([^\s"']+)/g, Suspicion.certain],
  [/\b(?:mysql\w{0,10}|mariadb)(?= )[^\n|;]{0,200}? -p["']?([^\s"']+)/g, Suspicion.certain],
  [/\b(?:sshpass|docker login)(?= )[^\n|;]{0,100}? -p ?["']?([^\s"']+)/g, Suspicion.certain],
]
/** Text without any of these matches none of `PATTERNS`. */
const PATTERN_HINT = /:\/\/|jdbc:|hooks|B(?:earer|asic) |-----|[yd] '| -[-pu]/i

/** A name and what joins it to a value, as in `name=`, `"name": `, `name <- ` and `name is `, or else `--name `. */
const NAME = new RegExp(
  String.raw`(?<![\w.-])(?:(?<!\w:)([\w.-]{2,${LONGEST_NAME}})((?:\\?["'])?\]{0,2} {0,40}(?:=>?|:=?|<<?-| is )(?![=:])[ \t]{0,40})` +
    String.raw`|(--[\w-]{2,${LONGEST_NAME}}) (?!-))`,
  'g',
)
/** The ways to write a value. Each has one group, which ends where the match ends. */
const VALUE_FORMS = [
  /\\["']([^"'\n]*)/,
  /"((?:[^"\\\n]|\\\\?.){0,200}[^"\n]*)/,
  /'([^'\n]*)/,
  // ODBC quotes with braces.
  /(\{[^}\n]{0,200}\}(?=;|$))/,
  // A comma ends a bare value only if another name follows it.
  /(?:(?:Bearer|Basic|[Tt]oken) )?([^\s;&"'`,]*(?:,(?![\w.-]{1,40}=)[^\s;&"'`,]*){0,10})/,
]
const VALUE = new RegExp(VALUE_FORMS.map(({ source }) => source).join('|'), 'y')
/** A bare value that is code: a variable of the shell or of SQL, a constant, a call, a subscript or a regex. */
const CODE =
  /^(?:(?:\$\w+|\?|NULL|NA|TRUE|FALSE|null)[),]*$|[A-Za-z.][\w.:$]*(?:\([\w.,]*\)*,?$|\[\[?$)|[),]|\[\^|\(?\.[*+])/

/** Finds the keys of well-known issuers. They can be told by their look alone, so the text can be anything. */
export function findKeys(text: string, found: Found): void {
  KEY.lastIndex = 0
  for (let match; (match = KEY.exec(text));) {
    const [key, prefix] = match
    // Words may follow a prefix too, as in `sk-learn-pipeline-example`.
    const rest = key.slice(prefix?.length, 200)
    if (!prefix || looksGenerated(rest) || (/\d{3}/.test(rest) && /[A-Za-z\d]{10}/.test(rest)))
      found(match.index, KEY.lastIndex)
  }
}

/** Whether the text stops where a password would begin, as the first part of `paste0("Pwd=", "…")` does. */
export function endsBeforeSecret(text: string): boolean {
  return /(?:(?:pwd|password)=|:\/\/[\w.-]*:|Bearer )$/i.test(text.slice(-LONGEST_NAME))
}

/** If this is false, `findInText` finds nothing in the text, nor in any part of it. */
export function hasSignOfSecret(text: string): boolean {
  return hasSuspectWord(text) || PATTERN_HINT.test(text)
}

/** Finds the secrets that can be recognised by the text around them, such as a name or a URL. */
export function findInText(text: string, found: Found, judge: SecretTest = isWrittenSecret): void {
  if (hasSuspectWord(text)) findNamedValues(text, found, judge)
  if (!PATTERN_HINT.test(text)) return
  for (const [pattern, suspicion] of PATTERNS) {
    pattern.lastIndex = 0
    for (let match; (match = pattern.exec(text));) {
      const [, value = ''] = match
      if (judge(value, suspicion, true)) found(pattern.lastIndex - value.length, pattern.lastIndex)
    }
  }
}

function findNamedValues(text: string, found: Found, judge: SecretTest): void {
  // A value that is no secret may hold further names, so the search goes on inside it. It goes only one level
  // deep, or `key=key=key=…` would be read to its end once for each name.
  let readTo = 0
  NAME.lastIndex = 0
  for (let match; (match = NAME.exec(text));) {
    const [, plainName, joint = '=', flag = ''] = match
    const name = plainName ?? flag
    let suspicion = suspicionOf(name, joint === '=' && /^[A-Z\d]+_[A-Z\d_]+$/.test(name))
    if (suspicion === Suspicion.none) continue

    const from = NAME.lastIndex
    const { start, end, isBare } = readValue(text, from)
    const value = text.slice(start, end)
    if (from < readTo) NAME.lastIndex = end
    readTo = Math.max(readTo, end)
    // In `paste0("password=", x)`, the quote ends a string and begins no value.
    if (!isBare && /^ ?[,)]/.test(value)) continue
    // In a sentence, any word may follow "password: ". On a line of its own, as in a config file, it is the value.
    const isProse = isBare && start === from && joint !== '=' && (/is/.test(joint) || !isLine(text, match.index, end))
    if (isProse && suspicion === Suspicion.certain) suspicion = Suspicion.likely
    if (!judge(value, suspicion, isBare)) continue
    found(start, end)
    NAME.lastIndex = end
  }
}

/** The value may start later than `from`, after a quote or a word such as `Bearer`. */
function readValue(text: string, from: number): { start: number; end: number; isBare: boolean } {
  VALUE.lastIndex = from
  const [, escaped, double, single, braced, bare] = VALUE.exec(text) ?? []
  const whole = escaped ?? double ?? single ?? braced ?? bare ?? ''
  // What closes the value may have been read with it.
  const closing = escaped !== undefined ? /\\$/ : bare !== undefined && !/[({]/.test(bare) ? /[),}]+$/ : undefined
  const closingLength = closing?.exec(whole.slice(-5))?.[0].length ?? 0
  return { start: VALUE.lastIndex - whole.length, end: VALUE.lastIndex - closingLength, isBare: bare !== undefined }
}

/** What a person has written may hold code or a placeholder where the secret will go. */
function isWrittenSecret(value: string, suspicion: Suspicion, isBare: boolean): boolean {
  return !(isBare && isCode(value)) && isSecret(value, suspicion)
}

function isCode(value: string): boolean {
  return value.length < 100 && CODE.test(value)
}

/** Whether the range is all that is on its line, but for indentation and the signs of a comment. */
function isLine(text: string, start: number, end: number): boolean {
  let before = start
  while (text[before - 1] === ' ' || text[before - 1] === '#') before--
  return /^[\r\n]*$/.test(text.charAt(before - 1) + text.charAt(end))
}

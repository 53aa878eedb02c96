// What is known of the functions that are given secrets.
import { Suspicion, suspicionOf, wordsOf } from './suspicion.js'

/** What a function does with its arguments. */
export interface Callee {
  /** Its parameters, in order. One whose name is at all suspect takes a secret. */
  parameters?: string[]
  /** The suspicion that falls on every argument that has no name. */
  positional?: Suspicion
  /** Which arguments make up its result, so that a secret result means secret arguments. */
  returns?: 'all' | 'unnamed' | 'allButFirst'
  /** Its first string is the name of a variable, and what follows is a value for it. */
  takesName?: true
  /** Like `x[["name"]]`, a call stands for the part that its last string names. */
  selects?: true
  /** The names that it is given are those of environment variables. */
  isEnvironment?: true
  /** The expression goes on after the bracket, even on a new line. */
  isCondition?: true
}

const KNOWN = new Map<string, Callee>([
  ...each('c list switch ( {', { returns: 'all' }),
  ...each('paste paste0 str_c sprintf glue ifelse if_else I invisible as.character trimws enc2utf8', {
    returns: 'unnamed',
  }),
  ...each('charToRaw base64_enc base64_encode base64encode URLencode shQuote sha256', { returns: 'unnamed' }),
  ...each('assign delayedAssign setOption set_option env_poke setattr', { takesName: true }),
  ...each('getOption', { takesName: true, returns: 'allButFirst' }),
  ...each('Sys.getenv', { takesName: true, returns: 'allButFirst', isEnvironment: true }),
  ...each('set_env setenv set_envvar', { takesName: true, isEnvironment: true }),
  ...each('Sys.setenv local_envvar', { isEnvironment: true }),
  ...each('if', { isCondition: true }),
  ...each('[ attr slot', { selects: true }),
  ...Object.entries({
    authenticate: 'user password',
    use_proxy: 'url port username password',
    oauth_app: 'appname key secret',
    oauth_client: 'id token_url secret',
    req_auth_basic: 'req username password',
    req_auth_bearer_token: 'req token',
    req_proxy: 'req url port username password',
    key_set_with_value: 'service username password',
    key_set_with_raw_value: 'service username password',
    keyring_create: 'keyring password',
    keyring_unlock: 'keyring password',
    odbcConnect: 'dsn uid pwd',
    // This is the order of the parameters in RJDBC and RMySQL. DBI's generic names only `drv`.
    dbConnect: 'drv url user password',
    setAccountInfo: 'name token secret',
    register_google: 'key',
    register_stadiamaps: 'key',
    setup_twitter_oauth: 'consumer_key consumer_secret access_token access_secret',
    create_token: 'app consumer_key consumer_secret access_token access_secret',
    password_store: 'password',
    password_verify: 'hash password',
    hashpw: 'password',
    checkpw: 'password',
    bcrypt_pbkdf: 'password',
    login: 'user password',
  }).map(([name, parameters]): [string, Callee] => [name, { parameters: parameters.split(' ') }]),
])

const WITH_PARAMETERS = new RegExp([...KNOWN].flatMap(([name, { parameters }]) => (parameters ? name : [])).join('|'))
const ORDINARY: Callee = {}
const SETTER = /_(?:set|use|register|store|save|add|update|change)_/
const GETTER = /_(?:get|ask|read|load|fetch|find|has|is|delete|remove|input)_|^_(?:get|ask)/

/** Whether the code may call a function that is known to take a secret by position. */
export function mentionsSecretTaker(code: string): boolean {
  return WITH_PARAMETERS.test(code)
}

/** `name` is a function's name or, for a bracket that is not a call, the bracket itself. */
export function describeCallee(name: string): Callee {
  const known = KNOWN.get(name)
  if (known) return known
  // Many packages have a function such as `set_api_key()` or `census_api_key()`.
  const suspicion = suspicionOf(name)
  if (suspicion === Suspicion.none) return ORDINARY
  const words = wordsOf(name.slice(-100))
  if (GETTER.test(words)) return ORDINARY
  return { positional: suspicion === Suspicion.certain && !SETTER.test(words) ? Suspicion.likely : suspicion }
}

function each(names: string, callee: Callee): [string, Callee][] {
  return names.split(' ').map((name) => [name, callee])
}

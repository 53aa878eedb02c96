import fc from 'fast-check'

import { maskSecrets, maskSecretsInText } from '../../dist/secrets/mask.js'
import { startUnrestricted } from '../helpers/headless.js'
import { test } from '../helpers/test.js'

/** One case a line, in which `⏎` is a line break and `´` a backtick. A secret stands between `«` and `»`. */
const cases = (text) =>
  text.raw[0]
    .trim()
    .split('\n')
    .map((line) => line.trim().replaceAll('⏎', '\n').replaceAll('´', '`'))
const plain = (example) => example.replace(/[«»]/g, '')
const masked = (example) => example.replace(/«[^»]*»/g, 'REDACTED')

const validCode = {
  'named arguments': cases`
    dbConnect(RPostgres::Postgres(), user = "me", password = "«hunter2»", host = "db")
    f(pwd='«x»', passwd = "«two words»", passphrase = "«é語😀»", userpwd = "«me:pw»")
    f(apiKey = "«a»", api.key = "«b»", client_secret = "«c»", AccessToken = "«d»", dbPass = "«e»", password2 = "«f»")
    f("password" = "«a»", ´api-key´ = "«b»", password =⏎  # why⏎  "«c»")
    f(password = «123456», port = 5432)
    f(token = "«abc123»", key = "«0123456789abcdef0123456789abcdef»", auth = "«me:s3cret»", pass = "«hunter2»")
    f(key = "«3f2504e0-4f89-11d3-9a0c-0305e82c3301»", password_prod = "«hunter2»", token = "«my-own-secret-value»")
    f(user = "me", pass = "«letmein»", key = "«sk-short»", my_token = "«supersecret»")
    connect <- function(user = "me", password = "«hunter2»") NULL
    dt[, password := "«hunter2»"]`,
  assignments: cases`
    password <- "«a»"; api_key = "«b»"; secret <<- "«c»"; user <- "me"
    "«a»" -> password; "«b»" ->> api_key; "me" -> user
    "«a»" -> password -> copy
    copy <- password <- other <- "«a»"
    cfg$password <- "«a»"; cfg@secret <- "«b»"; cfg[["api_key"]] <- "«c»"; cfg["pwd"] <- "«d»"; cfg$"password" <- "«e»"
    "«a»" -> cfg$db$password; c("«b»") -> cfg[["db"]][["password"]]
    passwords[1] <- "«a»"; passwords[["me"]] <- "«b»"; attr(x, "password") <- "«c»"
    assign("password", "«a»"); assign(x = "api_key", value = "«b»", envir = e); assign("user", "me")
    password <-⏎  "«a»"⏎"next"
    if (a) password <- "«a»" else user <- "me"
    if (password == "«a»" && user == "me") 1
    API_KEY=«aB3dE5fG7hI9jK1lM3nO»`,
  'values that are put together': cases`
    password <- paste0("«hun»", "«ter2»", sep = "x")
    password <- if (mode == "dev") "«a»" else "«b»"
    {⏎password <- if (dev)⏎ "«a»"⏎else { "«b»" }⏎"done" }
    password <- switch(mode, dev = "«a»", "«b»")
    password <- Sys.getenv("X", "«a»"); Sys.getenv("API_KEY", unset = "«b»")
    api_key <- Sys.getenv("API_KEY") %||% ("«a»")
    paste0("postgres://me:", "«a»", "@db"); paste0("Uid=me;Pwd=", "«b»", ";Port=1")
    f(secret = charToRaw("«a»"))`,
  'environment variables and options': cases`
    Sys.setenv(API_KEY = "«sk-short»", TZ = "UTC", "GITHUB_PAT" = "«a»", MY_TOKEN = "«b»", MAPS_KEY = "«c»")
    base::Sys.setenv(PGPASSWORD = "«a»", AWS_SECRET_ACCESS_KEY = "«b/c+d»", AWS_REGION = "eu-west-1")
    withr::with_envvar(c(OPENAI_API_KEY = "«a»"), f()); do.call(Sys.setenv, list(DB_PASS = "«b»"))
    options(digits = 3, openai.api_key = "«a»", shop.token = "«a1b2c3»")
    cat("TZ=UTC\nMAPS_KEY=«abc»\nLANG=C\n", file = "~/.Renviron")`,
  headers: cases`
    add_headers(Authorization = "«Bearer abc»", Accept = "text/csv", "X-API-Key" = "«a»", Cookie = "«id=a1b2c3; x=y»")
    req_headers(req, Authorization = paste("Bearer", "«abc»"))
    h <- c("Authorization: Bearer «abc»", "X-Api-Key: «abc»", "Authorization: Basic «bWU6cHc=»")
    h <- "Bearer «a1b2c3d4»"`,
  'URLs and connection strings': cases`
    u <- "postgres://me:«hunter2»@db:5432/x"; v <- "redis://:«p@ss»@cache"; w <- "mongodb+srv://me:«a%40b»@c/?w=1"
    read.csv("https://example.org/a?id=1&api_key=«abc»&token=«a1b2c3»&key=id")
    u <- "mysql://me:«a/b»@db/x"
    u <- "https://«0123456789abcdef0123»@example.org/repo.git"
    odbcDriverConnect("Driver={SQL Server};Uid=me;Pwd=«hunter2»;Port=1"); s <- "PWD=«{a;b1}»;UID=me"
    s <- "host=db password=«hunter2» user=me"; s <- "host=db password='«two words»' user=me"
    s <- "key=a,key=b,key=c,password=«d,e»,user=me"
    s <- "jdbc:oracle:thin:scott/«tiger»@db:1521"; s <- "AccountName=me;AccountKey=«a+b/c==»;"
    POST("https://hooks.slack.com/services/«T01/B02/aB3dE5fG7hI9jK1lM3nO5pQ7»")`,
  'other languages in strings': cases`
    fromJSON('{"user": "me", "password": "«a\\"b»"}'); fromJSON("{\"password\":\"«a»\",\"n\":1}")
    yaml.load("user: me\npassword: «swordfish»\nport: 1")
    dbExecute(con, "create user me identified by '«a»'"); dbExecute(con, "ALTER ROLE me PASSWORD '«b»'")
    system("curl -s -u me:«a» https://example.org"); system("mysql -u me -p«b» db"); system("tool --password «c» -v")
    eval(parse(text = 'Sys.setenv(API_KEY = "«a»"); authenticate("me", "«b»")'))
    pem <- "-----BEGIN RSA PRIVATE KEY-----«\nMIIB+a/b\ncd==\n»-----END RSA PRIVATE KEY-----"`,
  'raw strings and escapes': cases`
    f(password = r"(«a"b\»)", pwd = R'--[«a]'b]-'»]--', user = r"{me}")
    f(password = "«a\"b\\»", user = "me")
    s <- r"(Pwd=«a\b»;Uid=me)"; s <- "say \"password=«a»\" now"`,
  comments: cases`
    1 # password: «swordfish»
    1 # the password is «hunter2», I think
    # dbConnect(drv, password = "«a»")⏎#' authenticate("me", "«b»")⏎## "«c»" -> password`,
  'functions that take a secret by position': cases`
    httr::authenticate("me", "«a»", "basic"); authenticate(user = "me", "«b»")
    req |> req_auth_basic("me", "«a»") %>% httr2::req_auth_bearer_token("«b»"); req_auth_basic(req, "me", "«c»")
    keyring::key_set_with_value("db", "me", "«a»"); odbcConnect("dsn", "me", "«b»"); register_google(key = "«c»")
    set_api_key("«a»"); setPassword("«b»"); census_api_key("«a1b2c3»", install = TRUE); "«c»" |> set_api_key()
    fredr_set_key("«0123456789abcdef0123456789abcdef»")`,
}

const otherInput = {
  'code with syntax errors': cases`
    dbConnect(drv, password = "«hunter2»"))
    dbConnect(drv,, user = "me" password = "«hunter2»", pwd = Sys.getenv("X"), key = "id"
    dbConnect(drv, host = "db, password = "«hunter2»")
    f(password = "«hunter2)»
    f(password = r"(«hunter2»
    ) ] } password <- "«a»"`,
  'shell commands and meta commands': cases`
    export API_KEY=«abc» TZ=UTC
    PGPASSWORD=«hunter2» psql -h db
    :system curl -H "Authorization: Bearer «abc»" https://me:«pw»@example.org
    git clone https://me:«pw»@example.org/repo.git
    postgres://me:«pw»@db
    sshpass -p «pw» ssh -p 22 host
    tool login --api-key «abc» --password-file secret.txt`,
}

const ordinary = cases`
  setkey(dt, "id"); f(key = "id", keys = c("a", "b"), sort_key = "customer_id_2020", primaryKey = "orderLineNumber")
  unnest_tokens(d, word, text, token = "words"); f(tokenize = "regex", token = "character_shingles", max_tokens = 100000)
  d[d$token == "SYMBOL_FUNCTION_CALL", ]; eos_token <- "</s>"; PRIMARY_KEY <- "id"; f(auth = "oauth2")
  c(pass = "green4", fail = "red3"); c(pass = "#00FF00"); f(token = "word2vec"); Sys.setenv(MAX_TOKENS = "100", SORT_KEY = "id")
  Sys.getenv("API_KEY"); f(password = Sys.getenv("X"), token = getOption("token"), pwd = cfg[["password"]])
  f(password = pw, api_key = cfg$"api_key", secret = NULL, password = "", passwd = NA, low_pass = 100000)
  password <- askpass::askpass("Password: "); password <- keyring::key_get("db", "me"); get_password("server1")
  password <- readline("Enter the password: "); stop("Invalid password: must be longer")
  passwordInput("password2", "Password:"); req_oauth(req, "oauth_flow_password")
  ask_password <- function() { cat("Hello"); "done" }
  f(password_file = "pw2.txt", token_url = "https://example.org/oauth2", secret_name = "db", api_key_env = "KEY")
  pwd <- "/home/me"; f(private_key = "~/.ssh/id_rsa", secret = "client_secret.json", pat = "^[a-z0-9]+$")
  c("user", "password", "host"); d[, c("password", "id")]; names(password) <- "a"; "password" == name
  add_headers(Authorization = paste("Bearer", token)); f(Authorization = glue("Bearer {token}"))
  paste0("postgres://", user, ":", pw, "@db"); sprintf("postgres://%s:%s@db", a, b); paste0("Pwd=", pw, ";")
  glue("Pwd={pw};"); paste0("password '", pw, "' x"); sub("PWD=[^;]+", "PWD=***", s)
  system("PGPASSWORD=$PW psql"); system("docker run -u 1000:1000 x"); dbGetQuery(con, "select 1 where password = ?")
  u <- c("https://example.org:8080/a@b", "http://db:80?to=a@b", "git@example.org:a/b", "urn:ietf:wg:oauth:2.0:oob")
  commit <- "0123456789abcdef0123456789abcdef01234567"; hf_rehospitalization_365 <- "sk-learn-pipeline-example"
  # f(password = Sys.getenv("X"), pwd = pw); paste0("password=", pw, ";")
  f(token = "ngram_2", token = "sentencepiece", pass = "second", Key = "exports/2024-01-01/part-00000.parquet")
  set.seed(123456); monkey <- "banana"; author <- "me2000"; first_pass <- "yes"; Sys.setenv(USE_AUTH = "true")`

for (const [kind, examples] of Object.entries({ ...validCode, ...otherInput })) {
  test(`secrets are masked in ${kind}`, (t) => {
    t.deepEqual(examples.map(plain).map(maskSecrets), examples.map(masked))
    t.deepEqual(examples.map(masked).map(maskSecrets), examples.map(masked), 'masking again changes nothing')
  })
}

test('ordinary code stays whole', (t) => {
  t.deepEqual(ordinary.map(maskSecrets), ordinary)
})

test('a key of a well-known format is masked wherever it is', (t) => {
  // The keys are put together here, so that no scanner takes this file for a leak.
  const body = 'aB3dE5fG7hI9jK1lM3nO5pQ7rS9tU1vW3xY5'
  const prefixes = ['sk-', 'sk-ant-api03-', 'sk_live_', 'ghp_', 'github_pat_', 'glpat-', 'xoxb-12-', 'hf_', 'AIza']
  const keys = [...prefixes.map((prefix) => prefix + body), `AKIA${'Q7'.repeat(8)}`, `eyJ${body}.eyJ${body}.${body}`]
  for (const place of ['f("«»")', '"a\\n«»."', "r'(«»)'", '1 # use «» here', 'x <- «»', '`«»`', 'echo «» | tool']) {
    for (const key of keys) t.is(maskSecrets(place.replace('«»', key)), masked(place))
  }
})

test('in text that is known not to be code, a bare value is a secret too', (t) => {
  t.is(maskSecrets('password=pw'), 'password=pw')
  t.is(maskSecretsInText('password=pw'), 'password=REDACTED')
  t.is(maskSecretsInText('mysql -uroot -ppw'), 'mysql -uroot -pREDACTED')
})

test('code that R parses still parses once it is masked, to as many expressions', async (t) => {
  const pieces = [
    ['password=', 'pwd: ', 'token=a1b2c3', '://me:', '@', 'Bearer ', 'PRIVATE KEY-----', 'curl -u me:', 'a1', ' '],
    ['\\"', "'", '\\\\', '\\n', '\\x41', '\\u{e9}', ')', '{', '}', ';', '#', `ghp_${'a1'.repeat(10)}`, '-', '\n'],
  ].flat()
  const text = fc.array(fc.constantFrom(...pieces), { maxLength: 8 }).map((parts) => parts.join(''))
  const literal = fc.oneof(
    text.map((inside) => `"${inside}"`),
    text.map((inside) => `r"-(${inside})-"`),
  )
  const place = fc.constantFrom('§', 'f(password = §, 1)', '§ -> pwd', 'authenticate(§, §)', 'x[[§]] <- §', '1 # §')
  const generated = fc
    .sample(fc.tuple(place, literal), { seed: 1, numRuns: 5000 })
    .map(([code, value]) => code.replaceAll('§', () => value))
  const examples = [...Object.values(validCode).flat().map(plain), ...ordinary]

  const r = await startUnrestricted(t)
  const countExpressions = async (codes) => {
    const file = r.scratch.write('codes', `${codes.join('\0')}\0`)
    const count = 'function(code) tryCatch(length(parse(text = code)), error = function(e) -1)'
    return (await r.text(`sapply(readBin("${file}", "", ${codes.length}), ${count})`)).split(' ')
  }
  const codes = [...examples, ...generated]
  const before = await countExpressions(codes)
  const after = await countExpressions(codes.map(maskSecrets))
  t.false(before.slice(0, examples.length).includes('-1'))
  t.true(generated.filter((code) => maskSecrets(code) !== code).length > 2000)
  t.deepEqual(
    codes.filter((_, index) => before[index] !== '-1' && before[index] !== after[index]),
    [],
  )
})

// With quadratic time, any of these would outlast the limit on a test many times over.
test('a secret is found after a long run of hostile code', (t) => {
  const units = ['(', 'c("a",', 'key=', "key='", '://a:', 'sk-', '-', '\\\\', 'a', ' ', '#', '%', 'r"-(', 'curl -u ']
  for (const unit of units) {
    const filler = unit.repeat(2 ** 19 / unit.length)
    for (const code of [filler, `"${filler}"`, `# ' ${filler}`, `password = paste0(${filler}`]) {
      t.false(maskSecrets(`${code}\nx y\npassword = "hunter2"`).includes('hunter2'), unit)
    }
  }
})

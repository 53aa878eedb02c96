import { maskSecrets } from '../../dist/secrets/mask.js'
import { isSecretVariable } from '../../dist/secrets/variables.js'
import { test } from '../helpers/test.js'

const BODY = 'aB3dE5fG7hI9jK1lM3nO5pQ7rS9tU1vW3xY5'
const words = (text) => text.trim().split(/\s+/)

test('a variable that is named as a secret is one, whatever its value', (t) => {
  const names = words(`
    DBPASS DB_PW SMTPPASS LDAPPASS PGPASSWORD MYSQL_PWD PWD PASSCODE PASSWORD_PROD PASSPHRASE AUTHORIZATION HTTP_AUTHORIZATION
    AUTH_HEADER JWT CI_JOB_JWT BEARER OAUTH CREDS SAS_SIG COOKIES GITHUB_PAT GITHUB_PAT_GITHUB_COM HF_TOKEN apikey apiKeyProd
    AWS_KEYID AWS_ACCESS_KEY_ID ACCESSTOKENPROD VAULT_SECRET_ID SECRET_SORT_KEY GOOGLE_APPLICATION_CREDENTIALS
    BASICAUTH DBCREDS IDJWT GITHUBPAT`)
  for (const value of ['letmein', '$ECRET', 'true']) {
    t.deepEqual(
      names.filter((name) => !isSecretVariable(name, value)),
      [],
    )
  }
})

test('a variable that holds a secret is one, whatever its name', (t) => {
  const values = [
    'DefaultEndpointsProtocol=https;AccountName=me;AccountKey=a+b/c==;EndpointSuffix=example.org',
    'Endpoint=sb://example.org/;SharedAccessKeyName=me;SharedAccessKey=abc=',
    `https://example.org/data?sv=2022&sig=${BODY}`,
    `https://example.org/data?sv=2022&sig=Z%2F${BODY}%2Bk%3D`,
    `sv=2022&sig=${BODY}%3d`,
    'postgres://me:hunter2@db/x',
    'postgres://me:$ecret@db/x',
    'redis://:hunter2@cache',
    'Server=x;Pwd=a',
    'Server=x;Pwd={two words}',
    'host=db password=$ecret',
    'https://0123456789abcdef0123@example.org/1',
    '{"user": "me", "client_secret": "hunter2"}',
    '-Xmx1g -Dhttp.proxyPassword=hunter2',
    'Authorization: Basic bWU6cHc=',
    'Bearer a1b2c3d4',
    `ghp_${BODY}`,
    `eyJ${BODY}.eyJ${BODY}.${BODY}`,
    `-----BEGIN PRIVATE KEY-----\n${BODY}\n-----END PRIVATE KEY-----`,
  ]
  t.deepEqual(
    values.filter((value) => !isSecretVariable('SETTING', value)),
    [],
  )
})

test('history masks the escaped signature of a URL', (t) => {
  const code = (signature) => `read.csv("https://example.org/a.csv?sv=2022&sig=${signature}&sp=r")`
  t.is(maskSecrets(code(`Z%2F${BODY}%3D`)), code('REDACTED'))
})

test('what history masks in Sys.setenv() is a secret variable too', (t) => {
  const parts = words('DB API MY PASS PW KEY TOKEN AUTH SECRET SIG PAT JWT ID URL FILE MAX TOKENS SORT')
  const names = parts.flatMap((first) => parts.flatMap((second) => [`${first}_${second}`, first + second]))
  const pairs = names.flatMap((name) => ['word', 'hunter2', BODY].map((value) => [name, value]))
  const masked = pairs.filter(([name, value]) => !maskSecrets(`Sys.setenv(${name} = "${value}")`).includes(value))
  t.true(masked.length > 500)
  t.deepEqual(
    masked.filter(([name, value]) => !isSecretVariable(name, value)),
    [],
  )
})

test('ordinary variables are no secrets', (t) => {
  const ordinary = {
    PATH: '/usr/bin:/home/me/keys/bin:/opt/sk-learn-pipeline/bin',
    PWD: '/data/work',
    OLDPWD: '/data',
    KEYBOARD: 'uk',
    TOKENIZERS_PARALLELISM: 'false',
    MAX_TOKENS: '100',
    GIT_AUTHOR_NAME: 'me',
    GIT_ASKPASS: '/usr/bin/ask',
    GIT_CONFIG_KEY_0: 'safe.directory',
    PROXY_BYPASS: 'localhost',
    R_KEYRING_BACKEND: 'env',
    DATABASE_URL: 'postgres://me@db:5432/x',
    COMMIT: '0123456789abcdef0123456789abcdef01234567',
    LS_COLORS: 'di=01;34:*.key=00;35:',
  }
  t.deepEqual(
    Object.entries(ordinary).filter(([name, value]) => isSecretVariable(name, value)),
    [],
  )
})

import { SilentPolicy } from '../../dist/policy/policy.js'
import { test } from '../helpers/test.js'

const refusalOf = (code, allowed = []) => new SilentPolicy(allowed).check(code)?.error

test('literals, names, comments and parentheses are free', (t) => {
  const free = [
    '1',
    '1L; 2i',
    '"text"',
    "r'--(raw)--'",
    'NULL',
    'NA_real_',
    'Inf',
    'NaN',
    'TRUE',
    'x',
    '`a b`',
    '(x) # why',
    '(...)',
    'x\n\ny;',
  ]
  for (const code of free) t.is(refusalOf(code), undefined, code)
})

test('every call and operator needs its exact name', (t) => {
  const needs = {
    'f(g(x), n = h(), , ...)': ['f', 'g', 'h'],
    'stats::median(median(x))': ['stats::median', 'median'],
    'stats :: median(x)': ['stats::median'],
    '-1 + 2:3': ['+', '-', ':'],
    '!x %in% y': ['!', '%in%'],
    'y ~ x': ['~'],
    '?x': ['?'],
    'x[1][[2]]$a@b': ['@', '$', '[[', '['],
    '"f(x)"; g("h()")': ['g'],
  }
  for (const [code, names] of Object.entries(needs)) {
    t.deepEqual(refusalOf(code).data.functions, names, code)
    t.is(refusalOf(code, names), undefined, code)
    t.deepEqual(refusalOf(code, names.slice(1)).data.functions, names.slice(0, 1), code)
  }
})

test('some constructs are refused whatever is listed', (t) => {
  const listed = [
    'f',
    '$',
    '<-',
    '<<-',
    '->',
    '->>',
    '=',
    ':=',
    '|>',
    ':::',
    '::',
    '{',
    'if',
    'function',
    'p::f',
    'p:::f',
    '`f`',
    '"f"',
  ]
  const never = {
    'x <- 1': /`<-`/, 'x <<- 1': /`<<-`/, '1 -> x': /`->`/, '1 ->> x': /`->>`/, 'f((x = 1))': /`=`/, 'f(x := 1)': /`:=`/,
    'x |> f()': /pipe/, 'p:::f()': /`:::`/, 'p::f': /without a call/, '`f`()': /quoted/, '"f"()': /quoted/, '"p"::f()': /quoted/,
    'x$f()': /computed/, 'f()()': /computed/, '(f)()': /computed/, '{ 1 }': /block/, 'function() 1': /definition/, '\\(x) x': /definition/,
    'if (x) 1': /`if`/, 'for (i in x) 1': /`for`/, 'while (x) 1': /`while`/, 'repeat 1': /`repeat`/, break: /`break`/, next: /`next`/,
    '...': /statement/, '..1': /statement/, '': /empty/, '# comment': /empty/,
    'x y': /right after/, 'f\u2003(1)': /U\+2003|parse/, 'x\ry': /U\+000D/, 'f(': /cannot parse/,
  } // prettier-ignore
  for (const [code, message] of Object.entries(never)) t.regex(refusalOf(code, listed).message, message, code)
})

test('long code is checked to its end, or refused', (t) => {
  t.deepEqual(refusalOf(`${'f(1)\n'.repeat(5000)}g()`, ['f']).data.functions, ['g'])
  t.is(refusalOf(`"${'x'.repeat(5e6)}"`), undefined)
  t.regex(refusalOf('1;'.repeat(5e6)).message, /too many tokens/)
})

test('unrestricted mode refuses nothing', (t) => {
  t.is(new SilentPolicy('unrestricted').check('x <- function( {'), undefined)
})

// Checking a plain value with any library that follows https://standardschema.dev, such as Zod, Valibot or ArkType.
import { ArfError } from '../protocol/errors.js'

interface Issue {
  readonly message: string
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined
}

type Verdict = { readonly value: unknown; readonly issues?: undefined } | { readonly issues: readonly Issue[] }

/** The part of a Standard Schema that arf uses. */
export interface Schema<Output = unknown> {
  readonly '~standard': {
    readonly version: 1
    readonly validate: (value: unknown) => Verdict | Promise<Verdict>
    readonly types?: { readonly output: Output } | undefined
  }
}

const ISSUES_IN_MESSAGE = 3

export function assertSchema(schema: unknown): void {
  if (typeof (schema as Schema | null)?.['~standard']?.validate !== 'function')
    throw new ArfError('INVALID_PARAMS', 'schema must be a Standard Schema, such as one of Zod or Valibot')
}

/** Returns the schema's output, which has its defaults and transforms. */
export async function applySchema(schema: Schema, value: unknown): Promise<unknown> {
  const verdict = await schema['~standard'].validate(value)
  if (!verdict.issues) return verdict.value
  const issues = Array.from(verdict.issues, ({ message, path = [] }) => ({
    message,
    path: Array.from(path, (segment) => (typeof segment === 'object' ? segment.key : segment)),
  }))
  const shown = issues
    .slice(0, ISSUES_IN_MESSAGE)
    .map(({ message, path }) => (path.length > 0 ? `${path.map(String).join('.')}: ${message}` : message))
  if (issues.length > shown.length) shown.push(`and ${issues.length - shown.length} more`)
  throw new ArfError('SCHEMA_MISMATCH', `The code ran, but its value doesn't fit the schema. ${shown.join('; ')}`, {
    issues,
    value,
  })
}

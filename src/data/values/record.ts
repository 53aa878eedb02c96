/** Does what `Object.fromEntries` does, several times faster, since it makes no pair for each field. */
export function recordOf<Value>(names: readonly string[], valueAt: (index: number) => Value): Record<string, Value> {
  const record: Record<string, Value> = {}
  for (let index = 0; index < names.length; index++) {
    const name = names[index] as string
    const value = valueAt(index)
    // Assigning to `__proto__` would change the prototype, and the others fail if a program has frozen that.
    if (name in Object.prototype)
      Object.defineProperty(record, name, { value, writable: true, enumerable: true, configurable: true })
    else record[name] = value
  }
  return record
}

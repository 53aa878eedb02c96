/** An array that has its length from the start is never copied as it fills. Past 2^25 items, V8 would store it as a dictionary. */
export function arrayFor<Item>(length: number): Item[] {
  return Array<Item>(length <= 2 ** 25 ? length : 0)
}

/** Maps a typed array to a plain one. `Array.from` does the same through an iterator, which is several times slower. */
export function mapItems<From, To>(values: ArrayLike<From>, convert: (value: From, index: number) => To): To[] {
  const items = arrayFor<To>(values.length)
  for (let index = 0; index < values.length; index++) items[index] = convert(values[index] as From, index)
  return items
}

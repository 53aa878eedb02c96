/** Maps a typed array to a plain one. `Array.from` does the same through an iterator, which is several times slower. */
export function mapItems<From, To>(values: ArrayLike<From>, convert: (value: From, index: number) => To): To[] {
  const items: To[] = []
  items.length = values.length
  for (let index = 0; index < values.length; index++) items[index] = convert(values[index] as From, index)
  return items
}

/** A time in RFC 3339, with the local offset. */
export function localTimestamp(ms = Date.now()): string {
  const now = new Date(ms)
  const minutes = -now.getTimezoneOffset()
  const offset = new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16)
  return new Date(now.getTime() + minutes * 60_000).toISOString().replace('Z', `${minutes < 0 ? '-' : '+'}${offset}`)
}

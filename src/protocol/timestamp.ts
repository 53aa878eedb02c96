/** The time now in RFC 3339, with the local offset. */
export function localTimestamp(): string {
  const now = new Date()
  const minutes = -now.getTimezoneOffset()
  const offset = new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16)
  return new Date(now.getTime() + minutes * 60_000).toISOString().replace('Z', `${minutes < 0 ? '-' : '+'}${offset}`)
}

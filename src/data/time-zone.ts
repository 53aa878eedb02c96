const OFFSET = /^([+-])(\d\d)(?::?(\d\d))?$/

/**
 * Returns a zone as R spells it. R would silently read an ISO 8601 offset such as +02:00 as UTC. Both of the spellings that
 * replace it have POSIX's sign, which is the opposite of ISO's. The first is preferred, since lubridate takes only names.
 */
export function toRZone(zone: string): string {
  const [, sign, hours, minutes = '00'] = OFFSET.exec(zone) ?? []
  if (!sign) return zone === 'Z' ? 'UTC' : zone
  if (hours === '00' && minutes === '00') return 'UTC'
  const posixSign = sign === '+' ? '-' : '+'
  const hasName = minutes === '00' && Number(hours) <= (sign === '+' ? 14 : 12)
  return hasName ? `Etc/GMT${posixSign}${Number(hours)}` : `<${sign}${hours}${minutes}>${posixSign}${hours}:${minutes}`
}

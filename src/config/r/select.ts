import rcompare from 'semver/functions/rcompare.js'
import satisfies from 'semver/functions/satisfies.js'
import validRange from 'semver/ranges/valid.js'

import type { Installation } from './installations.js'

/** Takes `default`, an alias, a name, a version or a range. */
export function selectInstallation(installations: Installation[], selector: string): Installation | undefined {
  return (
    installations.find(({ isDefault }) => isDefault && selector === 'default') ??
    installations.find(({ aliases }) => aliases.includes(selector)) ??
    installations.find(({ name }) => name === selector) ??
    newestMatching(installations, selector)
  )
}

/** Takes `4`, `4.4`, `4.4.2`, or a range as Cargo writes it, such as `>=4.3, <5.0`. */
export function newestMatching(installations: Installation[], requirement: string): Installation | undefined {
  const range = toRange(requirement)
  const matches = installations.filter(({ version }) => range !== null && satisfies(version, range))
  return matches.sort((a, b) => rcompare(a.version, b.version))[0]
}

export function isRequirement(text: string): boolean {
  return toRange(text) !== null
}

export function describeInstalled(installations: Installation[]): string {
  return `installed: ${[...new Set(installations.map(({ version }) => version))].join(', ') || 'none'}`
}

function toRange(requirement: string): string | null {
  return /^[\d*<>=^~]/.test(requirement) ? validRange(requirement.replaceAll(',', ' ')) : null
}

// The scripts that teach a shell arf's commands and flags. Each finds the longest run of leading words that names a command or
// a group of them, and offers what can follow that.
import type { Description, Flag } from './descriptions.js'

interface Context {
  /** The words so far, such as `ipc` or `ipc eval`. */
  name: string
  next: [word: string, summary: string][]
  flags: Flag[]
  takesFiles: boolean
}

const HELP: Flag = { names: ['--help'], value: undefined, description: 'Explain this command' }

export const completionScripts = { bash: forBash, zsh: forZsh, fish: forFish }

/** The longest names come first. */
function contextsOf(commands: Description[]): Context[] {
  const names = new Set(commands.flatMap(({ name }) => [name, name.split(' ')[0] ?? '']))
  const contexts = [...names].map((name) => {
    const own = commands.find((command) => command.name === name)
    const below = [...names].filter((other) => other && other.split(' ').slice(0, -1).join(' ') === name)
    const summaryOf = (other: string) =>
      commands.find((command) => command.name === other)?.summary ?? `The ${other} commands`
    return {
      name,
      next: below.map((other): [string, string] => [other.split(' ').at(-1) ?? '', summaryOf(other)]),
      flags: [...(own?.flags ?? []), HELP],
      takesFiles: own?.operands.includes('<file>') ?? false,
    }
  })
  return contexts.sort((one, other) => other.name.length - one.name.length)
}

function quote(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`
}

function choicesOf({ value }: Flag): string | undefined {
  return value?.includes('|') ? value.replaceAll('|', ' ') : undefined
}

function isPath({ value }: Flag): boolean {
  return value === 'FILE' || value === 'FOLDER' || value === 'PATH'
}

/** With nothing offered, bash completes paths. */
function forBash(commands: Description[]): string {
  const cases = contextsOf(commands).map(({ name, next, flags }) => {
    const values = flags
      .filter(({ value }) => value)
      .map((flag) => `${flag.names.join('|')}) words=${quote(choicesOf(flag) ?? '')} ;;`)
    const spellings = quote(flags.flatMap(({ names }) => names).join(' '))
    const words = quote(next.map(([word]) => word).join(' '))
    return `    ${name ? quote(`${name} `) : ''}*)
      if [[ $current == -* ]]; then words=${spellings}; elif [[ $before == ${quote(`${name} `)} ]]; then words=${words}; fi
      case $previous in ${values.join(' ')} esac ;;`
  })
  return `_arf() {
  local current=\${COMP_WORDS[COMP_CWORD]} previous=\${COMP_WORDS[COMP_CWORD - 1]} words=
  local before="\${COMP_WORDS[*]:1:COMP_CWORD - 1} "
  case $before in
${cases.join('\n')}
  esac
  COMPREPLY=($(compgen -W "$words" -- "$current"))
}
complete -o default -F _arf arf
`
}

function forZsh(commands: Description[]): string {
  const escape = (text: string) => text.replace(/[[\]:\\]/g, '\\$&')
  const cases = contextsOf(commands).map(({ name, next, flags, takesFiles }) => {
    const specs = flags.flatMap((flag) => {
      const action = isPath(flag) ? '_files' : choicesOf(flag) ? `(${choicesOf(flag)})` : ' '
      return flag.names.map(
        (spelling) => `*${spelling}[${escape(flag.description)}]${flag.value ? `:${flag.value}:${action}` : ''}`,
      )
    })
    const words = next.map(([word, summary]) => `${word}\\:${JSON.stringify(summary.replaceAll('`', ''))}`)
    if (words.length > 0) specs.push(`1:command:((${words.join(' ')}))`)
    if (takesFiles) specs.push('*:file:_files')
    const depth = name ? name.split(' ').length : 0
    return `    ${name ? quote(`${name} `) : ''}*)
      shift ${depth} words; (( CURRENT -= ${depth} ))
      _arguments ${specs.map(quote).join(' \\\n        ')} ;;`
  })
  return `#compdef arf
_arf() {
  case "\${words[2,CURRENT-1]} " in
${cases.join('\n')}
  esac
}
if [[ $funcstack[1] == _arf ]]; then _arf "$@"; else compdef _arf arf; fi
`
}

function forFish(commands: Description[]): string {
  const contexts = contextsOf(commands)
  const lines = contexts.flatMap(({ name, next, flags, takesFiles }) => {
    const start = `complete -c arf -n ${quote(`__arf_at "${name}"`)}`
    const flagLines = flags.map((flag) => {
      const spellings = flag.names.map((spelling) =>
        spelling.startsWith('--') ? `-l ${spelling.slice(2)}` : `-s ${spelling.slice(1)}`,
      )
      const value = isPath(flag) ? ' -r -F' : flag.value ? ` -x -a ${quote(choicesOf(flag) ?? '')}` : ''
      return `${start} ${spellings.join(' ')}${value} -d ${quote(flag.description)}`
    })
    return [
      ...next.map(([word, summary]) => `${start} -a ${word} -d ${quote(summary)}`),
      ...flagLines,
      ...(takesFiles ? [`${start} -F`] : []),
    ]
  })
  return `function __arf_at
  set -l before (string join ' ' -- (commandline -opc)[2..] '')
  for name in ${contexts.map(({ name }) => quote(name)).join(' ')}
    if test -z "$name"; or string match -q -- "$name *" "$before"
      test "$name" = "$argv[1]"
      return
    end
  end
end
complete -c arf -f
${lines.join('\n')}
`
}

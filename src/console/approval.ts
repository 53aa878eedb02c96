import { createLog } from '../debug.js'
import type { Choice } from '../native/binding.js'
import { ArfError } from '../protocol/errors.js'
import type { Requester } from '../server/admission.js'
import type { Request } from '../workspace/request.js'
import { asAscii, layOut } from './display.js'
import type { LineEditor } from './line-editor.js'

const log = createLog('sharing')

const UNKNOWN_SIZE = { columns: 80, rows: 24 }
/** The columns that the lines around the code may take, apart from the client's name. */
const OWN_LINE_COLUMNS = [60, 90, 100, 1]

export function nameOf({ author }: Requester): string {
  return author.client === undefined ? 'this client' : asAscii(JSON.stringify(author.client))
}

/** Which visible requests may run, and asking the person about the others. */
export class Approval {
  #policy: 'prompt' | 'allow' = 'prompt'
  /** The name of each client that needs no approval, by its identity. */
  readonly #allowed = new Map<string, string>()
  readonly #editor: LineEditor

  constructor(editor: LineEditor) {
    this.#editor = editor
  }

  get policy(): 'prompt' | 'allow' {
    return this.#policy
  }

  /** Setting the policy also revokes the permissions of single clients. */
  set policy(policy: 'prompt' | 'allow') {
    log('send policy: %s', policy)
    this.#policy = policy
    this.#allowed.clear()
  }

  get allowedClients(): string[] {
    return [...this.#allowed.values()]
  }

  isNeeded(requester: Requester): boolean {
    return this.#policy === 'prompt' && !(this.#allowed.size > 0 && this.#allowed.has(requester.identify() ?? ''))
  }

  /** Throws unless the person approves. The caller must have the terminal. */
  async obtain(request: Request<unknown>, requester: Requester): Promise<void> {
    const identity = requester.identify()
    let isAsking = true
    void request.settled.then(() => (isAsking ? this.#editor.stopReading() : undefined))
    const answer = await this.#ask(request, identity === undefined ? undefined : nameOf(requester))
    isAsking = false
    log('approval: %s', answer)
    const isWanted = request.phase === 'gated'
    if (answer === 'always' && identity !== undefined && isWanted) {
      this.#allowed.set(identity, requester.author.client === undefined ? 'a client with no name' : nameOf(requester))
      return this.#editor.say(
        `# [arf] From now on ${nameOf(requester)} needs no approval. :ipc send-policy prompt ends that.`,
      )
    }
    if (answer === 'yes' && isWanted) return
    this.#editor.say(isWanted ? '# [arf] Declined.' : '# [arf] The request was withdrawn.')
    throw new ArfError('INPUT_NOT_APPROVED', 'The person at the console did not approve the request')
  }

  /** Code that is taller than the screen comes a page at a time. With no `client`, a lasting permission is not offered. */
  async #ask(request: Request<unknown>, client: string | undefined): Promise<Choice | 'typing'> {
    const editor = this.#editor
    const { isPlain } = editor
    const notice = (line: string) => editor.paint('arf.notice', `# [arf] ${line}`)
    const columns = process.stdout.columns || UNKNOWN_SIZE.columns
    const rows = layOut(request.description ?? '', columns, editor)
    const ownRows = OWN_LINE_COLUMNS.reduce(
      (sum, own) => sum + Math.ceil(own / columns),
      Math.ceil((client?.length ?? 0) / columns),
    )
    const pageRows = Math.max(1, (process.stdout.rows || UNKNOWN_SIZE.rows) - ownRows)
    // Earlier output may have left a style on that hides text.
    const heading =
      (editor.hasColor ? '\x1b[0m' : '') +
      notice(`IPC send request${request.options.inBrowser ? ', to run in this frame' : ''}:`)
    const question = isPlain
      ? 'Type yes to approve, any other line declines:'
      : 'Press y to approve, any other key declines:'

    for (let start = 0; ; start += pageRows) {
      const left = rows.length - start - pageRows
      const [extra, hint] =
        left > 0
          ? ([
              'more',
              `${left} more row${left > 1 ? 's' : ''} of code. ${isPlain ? 'Type more' : 'Press Space'} to read on.`,
            ] as const)
          : client === undefined
            ? []
            : (['always', `To allow ${client} from now on, ${isPlain ? 'type always' : 'press a and Enter'}.`] as const)
      const lines = [
        ...(start === 0 ? [heading] : []),
        ...rows.slice(start, start + pageRows),
        ...(hint ? [notice(hint)] : []),
        `${notice('')}${editor.paint('arf.question', question)} `,
      ]
      const answer = await editor.ask(lines.join('\n'), extra ? [extra] : [])
      if (answer !== 'more' || request.phase !== 'gated') return answer
    }
  }
}

import { Command, Option } from 'clipanion'

import { integerOption } from '../options.js'
import { SessionCommand } from './ipc-base.js'

export class ObjectsCommand extends SessionCommand {
  static override paths = [['ipc', 'objects']]
  static override usage = Command.Usage({
    description: 'List the variables, with their classes and shapes',
    details: 'It runs none of their code. While R is at `browser()`, they are those of its frame.',
    examples: [['Get their names', "$0 ipc objects | jq -r '.objects[].name'"]],
  })

  protected act(): Promise<void> {
    return this.session.printAnswer('objects', {})
  }
}

export class InspectCommand extends SessionCommand {
  static override paths = [['ipc', 'inspect']]
  static override usage = Command.Usage({
    description: 'Summarise one variable',
    details: 'The result has `class`, `shape` and `text`, or an `error`.',
    examples: [['Look at a table', '$0 ipc inspect mtcars | jq -r .text']],
  })

  name = Option.String({ name: 'name' })

  protected act(): Promise<void> {
    return this.session.printAnswer('inspect', { name: this.name }, ['class', 'shape', 'text', 'error'])
  }
}

export class HelpCommand extends SessionCommand {
  static override paths = [['ipc', 'help']]
  static override usage = Command.Usage({
    description: "Read the documentation of the session's R",
    details: "The query is a topic, `pkg::topic`, a package's name, `vignette:NAME`, or words to search for.",
    examples: [['Read a page', '$0 ipc help stats::lm | jq -r .text']],
  })

  words = Option.Rest({ name: 'query', required: 1 })

  protected act(): Promise<void> {
    return this.session.printAnswer('help', { query: this.words.join(' ') })
  }
}

export class CompleteCommand extends SessionCommand {
  static override paths = [['ipc', 'complete']]
  static override usage = Command.Usage({
    description: 'List the ways to complete some code',
    details:
      'The result has the `token` that is being completed, its `candidates`, and which of those are `functions`.',
    examples: [['Complete a column', "$0 ipc complete 'mtcars$m' | jq .candidates"]],
  })

  code = Option.String({ name: 'code' })
  cursor = integerOption('--cursor', 'Where in the code to complete (default its end)', 0)

  protected act(): Promise<void> {
    return this.session.printAnswer('complete', { code: this.code, cursor: this.cursor }, [
      'token',
      'candidates',
      'functions',
      'error',
    ])
  }
}

// An Agent Skill, as agentskills.io defines one. It tells an agent that has a shell when and how to use `arf agent`.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { dirname, join } from 'node:path'

import { ArfError } from '../protocol/errors.js'

/** The specification wants the skill's folder to have its name. */
const NAME = 'arf'
const MARK = '<!-- `arf agent skill --install` replaces this file. Remove this line to keep your changes. -->'

/** `commands` has the usage and the summary of each. */
export function writeSkill(commands: [usage: string, summary: string][]): string {
  return `---
name: ${NAME}
description: Run R code in a live, sandboxed R session that keeps its variables between commands and can undo them. Use it in place of Rscript for any work in R, such as analysing data, fitting models, drawing plots, debugging, or reading R's help.
---

${MARK}

# R with arf

Each folder has one R session, which the first command starts. Variables and packages persist, so load data once. Run every
command from the project's folder, or add \`--project PATH\`: a subfolder has another session.

\`\`\`sh
arf agent eval 'fit <- lm(mpg ~ wt, mtcars); coef(fit)'
arf agent eval <<'R'
plot(mtcars$wt, mtcars$mpg, main = "Any quotes are safe here")
R
\`\`\`

The reply is what a console would show, and a line on what changed. Open the file in a \`[plot: PATH]\` line to see the plot.

${commands.map(([usage, summary]) => `- \`${usage}\`: ${summary}`).join('\n')}

Each has \`--help\`. A reply that names a tool such as \`r_eval\` means the command \`arf agent eval\`.

- Status 1 is an R error. Status 3 means that the code is still running, or that R is asking for input.
- Long code goes on after the command returns or times out. Don't send it again: \`arf agent eval ''\` waits for it.
- With \`--branch NAME\`, code runs in a fork beside the main R. Use that for a long job, and \`arf agent merge\` for its results.
- \`arf agent script NAME --path FILE.R\` writes the code that made a result, and checks it in a fresh R.
- If R asks for input, the next \`arf agent eval\` is the answer.
- After a mistake, \`arf agent undo\` puts back the variables and, on Linux, the files.
- If a reply says that an earlier session kept its workspace, \`arf agent resume\` brings that back.
- R writes only in the folder and \`tempdir()\`, and reaches only package repositories. If a reply says that the sandbox
  refused something, tell the user. Don't add \`--allow-*\` or \`--no-sandbox\` unless they ask for it.
- If your shell's own sandbox blocks the command, ask for approval to run \`arf agent\` outside it. If it blocks only
  a here-document, put the code in a file and use \`arf agent eval --file PATH\`.
`
}

/** Returns a sentence for each file. It changes nothing if one of them is not ours. */
export function installSkill(text: string): string[] {
  // Claude Code reads the first. Codex reads the second, which other agents share.
  const files = [process.env.CLAUDE_CONFIG_DIR || join(homedir(), '.claude'), join(homedir(), '.agents')].map(
    (folder) => join(folder, 'skills', NAME, 'SKILL.md'),
  )
  try {
    const foreign = files.find((file) => existsSync(file) && !readFileSync(file, 'utf8').includes(MARK))
    if (foreign) throw new Error(`${foreign} is someone's own work. Remove it to have it replaced`)
    return files.map((file) => {
      mkdirSync(dirname(file), { recursive: true })
      writeFileSync(file, text)
      return `Wrote ${file}`
    })
  } catch (error) {
    throw new ArfError('INVALID_PARAMS', `The skill can't be installed: ${(error as Error).message}`)
  }
}

// The tests that run on every platform. They need no sandbox, no forks, and no R package but R's own.
import { CONSOLE_TESTS, isWine } from './__test__/portable/left-out.js'
import usual from './ava.config.js'

export default {
  ...usual,
  files: [
    '__test__/{jsonrpc,policy,portable,secrets,subprocess,workspace}/*.test.js',
    '__test__/e2e/{conditions,discovery,history,interrupt,ipc-cli,lifetime,output,queue,run,streaming,top-level,transport}.test.js',
    ...(isWine ? [] : [CONSOLE_TESTS]),
  ],
}

// The thread that masks one long piece of code for `maskWithoutBlocking`.
import { parentPort, workerData } from 'node:worker_threads'

import { maskSecrets } from './mask.js'

parentPort?.postMessage(maskSecrets(workerData as string))

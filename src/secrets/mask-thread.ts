// The thread that masks one long piece of code for `searchWithoutBlocking`.
import { parentPort, workerData } from 'node:worker_threads'

import { maskAndList } from './mask.js'

parentPort?.postMessage(maskAndList(workerData as string))

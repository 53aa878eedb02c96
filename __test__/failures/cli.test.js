import { testFailuresThrough } from '../helpers/failures.js'

testFailuresThrough('cli')

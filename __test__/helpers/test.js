import ava from 'ava'

/**
 * The tests of one file take turns, since most start an R and some measure their own process. AVA's `serial` setting would
 * do that too, but it also makes the files take turns.
 */
export const test = ava.serial

const MiB = 1024 * 1024

/** docs/limits.md explains each of these. */
export const limits = {
  requestBytes: 16 * MiB,
  outputBytes: 64 * MiB,
  /** The most that either of those can be raised to. A JavaScript string holds twice this. */
  settableBytes: 256 * MiB,
  queuedRequests: 1024,
  queuedBytes: 256 * MiB,
  /** More than the queue holds, so that an `interrupt` always gets in. */
  connections: 2048,
  /** The lowest memory cap. R needs about this much to start and load a few packages. */
  leastMemoryBytes: 128 * MiB,
  heldBytes: 256 * MiB,
  volatileHistoryBytes: 64 * MiB,
  /** The transcript's commands, the characters kept from each end of a long text, and the bytes of all of its plots. */
  transcriptEntries: 200,
  transcriptExcerpt: 8192,
  transcriptPlotBytes: 16 * MiB,
  clientNameCharacters: 100,
  checkpoints: 64,
  branches: 8,
  branchNameCharacters: 60,
  scriptForks: 256,
  /** How many scripts a workspace makes at once. */
  scripts: 4,
  /** How many of the last requests have an automatic checkpoint. */
  undoSteps: 8,
  /** The most that is kept of the code and data that made a workspace, and of one value that a client sent. */
  lineageBytes: 32 * MiB,
  lineageValueBytes: 4 * MiB,
  lineageEntries: 20_000,
  /** For later sessions: the largest image, the store's workspaces and its pages, and how long each stays. */
  keptImageBytes: 8192 * MiB,
  keptStoreBytes: 16_384 * MiB,
  keptPageBytes: 1024 * MiB,
  keptMs: 30 * 86_400_000,
  /** How long a session that is ending waits for its last image. */
  lastKeepMs: 60_000,
  /** How long the writing of that image, or any earlier one, may go without progress. */
  keepStallMs: 120_000,
  /** How long a fork gets to wake, which includes drawing its open plot again. */
  wakeMs: 60_000,
  /** How long an R that is being replaced gets to close the files and pipes that it was writing. */
  finishingMs: 30_000,
  /** How many files `changes` names. */
  writtenFiles: 1000,
  /** The most that is kept of the files that code replaced, and the largest file that is copied for that. */
  keptFileBytes: 16_384 * MiB,
  copiedFileBytes: 2048 * MiB,
  /** How many changes to files are recorded for one step, and for how many steps since a checkpoint. */
  fileChanges: 100_000,
  changeSets: 1000,
  /** How long an MCP client's user gets to answer a question, and how many questions in a row may go without a yes. */
  questionMs: 600_000,
  fruitlessQuestions: 3,
  plotPixels: 10_000,
  /** What R accepts for `options(width)`. */
  leastWidth: 10,
  mostWidth: 10_000,
  /** How long a client waits for a method that never waits for R. */
  quickReplyMs: 15_000,
  /** How long R gets to obey an interrupt, before the caller hears that it hasn't. */
  interruptWaitMs: 4000,
  defaultTimeoutMs: 300_000,
  longestTimeoutMs: 86_400_000,
}

# Where code draws random numbers and has set no seed, R makes one from the clock and tells no one. So arf chooses the seed
# instead, and a script can write it down. The seed exists only while a statement runs, unless that statement draws from it.

# The seed that the next statement is offered, and the state that it gives the generator.
offered <- NULL
# Code that asks whether there is a seed, or lists hidden variables, gets the answer that plain R would give.
LOOKS_FOR_SEED <- "Random\\.seed|\\b(ls|objects)\\(.*\\ball|save\\.image"

# The worker sets this to the statement, if the request's text has any of the words that `LOOKS_FOR_SEED` needs.
statement_to_seed <- NULL

# Returns the seed, or NULL if none was offered.
offer_seed <- function() {
  statement <- statement_to_seed
  statement_to_seed <<- NULL
  if (.Internal(exists(".Random.seed", .GlobalEnv, "any", FALSE))) {
    return(offered <<- NULL)
  }
  if (!is.null(statement) && any(grepl(LOOKS_FOR_SEED, deparse(statement, 500L), useBytes = TRUE))) {
    return(NULL)
  }
  if (is.null(offered)) {
    set.seed(NULL)
    seed <- sample.int(.Machine$integer.max, 1L)
    set.seed(seed)
    offered <<- list(seed = as.double(seed), state = .GlobalEnv$.Random.seed)
  }
  .Internal(assign(".Random.seed", offered$state, .GlobalEnv, FALSE))
  offered$seed
}

withdraw_seed <- function() {
  if (identical(.GlobalEnv$.Random.seed, offered$state)) {
    .Internal(remove(".Random.seed", .GlobalEnv, FALSE))
  } else {
    offered <<- NULL
  }
}

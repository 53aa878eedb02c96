# Making an R object that would pass the memory cap an ordinary R error, before the guard has to kill R.
#
# R has two heaps, one of cells and one of the contents of vectors, and it has a limit for each (see `?Memory`, and
# `AdjustHeapSize()` in R's `src/main/memory.c`). Two fixed limits would either add up to more than the cap, or refuse a workspace
# that is mostly of one kind. So after each garbage collection, each heap's limit is set by the room that both heaps leave.
# `src/memory_cap.rs` has the rest. Every pair of numbers here is in bytes, for the cells and then the vectors.

# The heaps may grow until R uses this share of the cap. The rest is for what R takes between two collections beside its objects.
BUDGET_SHARE <- 0.88
# What R uses beside its heaps, at the least.
NATIVE_BYTES <- 12 * 2^20
# How much of the room that is left each heap may take before the next collection. Cells come with vectors, so they get less.
ROOM_SHARES <- c(0.5, 1)
LIMIT_FUNCTIONS <- list(mem.maxNSize, mem.maxVSize)
LIMIT_UNITS <- c(56, 2^20)
# Handling an error, or removing a variable, takes far fewer cells than this.
RESERVE_CELLS <- 10000

# `budget` is NULL without a cap, and `chain` identifies the current finalizers. `limits` are those last set here, and
# `users_limits` any that the user has set.
heaps <- list2env(list(budget = NULL, sizes = c(0, 0), limits = c(Inf, Inf), users_limits = c(Inf, Inf)))

# Returns whether there is a cap.
start_memory_cap <- function() {
  cap <- as.double(Sys.getenv("ARF_WORKER_MAX_MEMORY"))
  if (is.na(cap)) {
    return(FALSE)
  }
  Sys.unsetenv("ARF_WORKER_MAX_MEMORY")
  heaps$budget <- BUDGET_SHARE * cap
  follow_collections()
  TRUE
}

# Updates the limits now, and after every collection, as the finalizer of an object that the collection finds unused. An error can
# break that chain of finalizers, so this function may be called again. The earlier chain then ends.
follow_collections <- function() {
  if (is.null(heaps$budget)) {
    return()
  }
  chain <- heaps$chain <- new.env()
  update <- function(unused) {
    if (identical(chain, heaps$chain)) {
      update_limits()
      reg.finalizer(new.env(parent = emptyenv()), update)
      # R loses a finalizer that is registered from the first one in its list, if the next one is due too (`RunFinalizers()` in
      # `memory.c`). An object that is still in use goes ahead of ours in that list.
      reg.finalizer(heaps$in_use <- new.env(parent = emptyenv()), identity)
    }
  }
  update()
}

# Each heap gets at least `least_room`, whatever the budget.
update_limits <- function(least_room = 0) {
  uncompiled({
    found <- read_limits()
    is_users <- found != heaps$limits
    heaps$users_limits[is_users] <- found[is_users]
    # An error from here on could leave one of the trial limits in place, which must not pass for the user's.
    heaps$limits <- NULL
    heaps$sizes <- suppressWarnings(c(measure_heap(1L), measure_heap(2L)))
    # The process is larger than its heaps if packages hold memory of their own, or `malloc` has left many gaps.
    used <- max(sum(heaps$sizes) + NATIVE_BYTES, .Call(C_measure_memory, heaps$budget / 2))
    room <- pmax.int(ROOM_SHARES * (heaps$budget - used), least_room)
    wanted <- pmin.int(heaps$sizes + room, heaps$users_limits) / LIMIT_UNITS
    suppressWarnings(
      for (heap in 1:2) {
        LIMIT_FUNCTIONS[[heap]](wanted[heap])
      }
    )
    heaps$limits <- read_limits()
  })
}

read_limits <- function() c(mem.maxNSize(), mem.maxVSize()) * LIMIT_UNITS

# Returns the size to which a heap can fill before R collects it, to within 1% of the budget. `gc()` would tell that, at the cost
# of another collection. But R also ignores a limit below that size, so trying a few limits finds it.
measure_heap <- function(heap) {
  range <- c(0, ceiling(heaps$budget / LIMIT_UNITS[heap]))
  for (attempt in 1:7) {
    limit <- ceiling(sum(range) / 2)
    range[1L + (LIMIT_FUNCTIONS[[heap]](limit) == limit)] <- limit
  }
  range[2L] * LIMIT_UNITS[heap]
}

# For a workspace that is read in one piece, whose cells had many collections in which to grow when it was made.
with_unlimited_cells <- function(work) {
  if (is.null(heaps$budget)) {
    return(work)
  }
  heaps$chain <- NULL
  update_limits(least_room = c(Inf, 0))
  on.exit(follow_collections())
  work
}

# R gives these errors no class. The first two messages are those of R before 4.4.
LIMIT_MESSAGES <- c(
  "cons memory exhausted (limit reached?)",
  "vector memory exhausted (limit reached?)",
  "cons memory limit of %llu nodes reached, see mem.maxNSize()",
  "vector memory limit of %0.1f %s reached, see mem.maxVSize()"
)

failed_at_cap <- function() is_cap_message(error_message())

is_last_error_at_cap <- function() is_cap_message(as_utf8(geterrmessage()))

# A package may have put R's message inside its own, and wrapped the lines.
is_cap_message <- function(message) {
  message <- gsub("\\s+", " ", message, perl = TRUE)
  has_all <- function(pieces) all(vapply(pieces, grepl, NA, message, fixed = TRUE))
  templates <- as_utf8(gettext(LIMIT_MESSAGES, domain = "R"))
  is_limit_error <- vapply(strsplit(templates, " *%[0-9.$l]*[ufs] *", perl = TRUE), has_all, NA)
  any(is_limit_error & rep(read_limits() < heaps$users_limits, 2L))
}

are_heaps_crowded <- function() sum(heaps$sizes) > heaps$budget / 2

# R shrinks a heap that is mostly empty by only a fifth at each full collection, and until then the other heap can't have the room.
shrink_heaps <- function() {
  uncompiled({
    counts <- gc(verbose = FALSE)
    repeat {
      sizes <- counts[, "gc trigger"]
      if (all(counts[, "used"] > 0.3 * sizes)) {
        break
      }
      counts <- gc(verbose = FALSE)
      if (all(counts[, "gc trigger"] >= sizes)) break
    }
  })
}

# Returns the two parts of a new reserve, and leaves some room beside it. If the heaps are full, a smaller reserve leaves room
# for the code that removes a variable. If code has filled that room too, the heaps may grow past the budget: R can't recover from
# a limit without a reserve, whereas a checkpoint can recover from the guard's kill.
renew_reserve <- function() {
  uncompiled({
    on.exit(follow_collections())
    part <- function(cells) list(vector("pairlist", cells), raw(32 * cells))
    allocate <- function(cells) list(part(cells), part(cells), part(RESERVE_CELLS))[1:2]
    for (cells in c(2, 1) * RESERVE_CELLS) {
      reserve <- tryCatch(allocate(cells), error = function(error) NULL)
      if (!is.null(reserve)) return(reserve)
    }
    # R grows its heap of cells by up to a half at once, and its heap of vectors only if some megabytes are left over.
    heaps$chain <- NULL
    update_limits(least_room = c(heaps$sizes[1L], 2^24))
    allocate(2 * RESERVE_CELLS)
  })
}

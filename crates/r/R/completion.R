# Completing code, with the machinery of R's own console. The result is a list, which evaluates to itself.

MOST_CANDIDATES <- 2000L

# `request$code` is the code up to the cursor.
complete_code <- function(request) {
  code <- request$code
  completion <- asNamespace("utils")
  completion$.assignLinebuffer(code)
  completion$.assignEnd(nchar(code))
  token <- completion$.guessTokenFromLine()
  # Before R 4.3 a token ends at any letter that isn't ASCII. See `.guessTokenFromLine()` in R's
  # `src/library/utils/R/completion.R`.
  whole <- if (l10n_info()$`UTF-8`) sub("(?s)^.*[^\\p{L}\\p{N}._:$@]", "", code, perl = TRUE) else token
  if (nchar(whole) > nchar(token)) {
    completion$.assignToken(token <- whole)
    completion$.assignStart(nchar(code) - nchar(token))
  }
  if (
    grepl("\\b(library|require|requireNamespace|loadNamespace)\\(\\s*(package\\s*=\\s*)?[\"']?[[:alnum:].]*$", code)
  ) {
    token <- sub("(?s)^.*[^[:alnum:].]", "", code, perl = TRUE)
    packages <- sort(.packages(all.available = TRUE))
    return(list(token = token, candidates = packages[startsWith(packages, token)]))
  }
  tryCatch(completion$.completeToken(), error = function(e) NULL)
  local <- complete_in_frame(token)
  # R gives back the token itself for a variable that it can't find.
  candidates <- first(
    union(local, setdiff(as.character(completion$.retrieveCompletions()), token[length(local) > 0L])),
    MOST_CANDIDATES
  )
  is_function <- vapply(candidates, names_function, NA, USE.NAMES = FALSE)
  member <- sub("^.*[$@]", "", candidates)
  is_odd <- member != candidates & nzchar(member) & member != make.names(member) & !grepl("[`/]", member)
  candidates[is_odd] <- paste0(substr(candidates, 1L, nchar(candidates) - nchar(member)), "`", member, "`")[is_odd]
  list(token = as_utf8(token), candidates = as_utf8(candidates), functions = as_utf8(candidates[is_function]))
}

# R's own machinery looks only in the global environment, even at the browser's prompt.
complete_in_frame <- function(token) {
  if (identical(place, globalenv()) || !nzchar(token)) {
    return(character())
  }
  holder <- sub("\\$.*", "", token)
  names <- if (holder == token) {
    ls(place)
  } else if (nzchar(holder) && exists(holder, place, inherits = FALSE) && is_plain_variable(holder, place)) {
    sprintf("%s$%s", holder, utils::.DollarNames(get(holder, place), ""))
  }
  as.character(names)[startsWith(as.character(names), token)]
}

# A package's functions are promises until they are used, and loading thousands of them would be slow. But its data sets
# are kept apart, so nearly all else that it exports is a function.
names_function <- function(candidate) {
  parts <- strsplit(candidate, ":::?")[[1L]]
  if (!length(parts) || !identical(parts, make.names(parts)) || endsWith(candidate, ":")) {
    return(FALSE)
  }
  name <- parts[length(parts)]
  home <- if (length(parts) == 2L && isNamespaceLoaded(parts[1L])) asNamespace(parts[1L]) else place
  while (!identical(home, emptyenv()) && !exists(name, home, inherits = FALSE)) {
    home <- parent.env(home)
  }
  if (identical(home, emptyenv()) || bindingIsActive(name, home)) {
    return(FALSE)
  }
  if (is_plain_variable(name, home)) {
    return(is.function(mget(name, home)[[1L]]))
  }
  package <- sub("^package:", "", environmentName(home))
  nzchar(package) &&
    isNamespaceLoaded(package) &&
    exists(name, asNamespace(package)) &&
    (package == "base" || !exists(name, getNamespaceInfo(package, "lazydata"), inherits = FALSE))
}

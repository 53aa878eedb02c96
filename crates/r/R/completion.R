# Completing code, with the machinery of R's own console. The result is a list, which evaluates to itself.

complete_code <- function(request) {
  code <- request$code
  completion <- asNamespace("utils")
  completion$.assignLinebuffer(code)
  completion$.assignEnd(nchar(code))
  token <- completion$.guessTokenFromLine()
  try(completion$.completeToken(), silent = TRUE)
  candidates <- as.character(completion$.retrieveCompletions())
  member <- sub("^.*[$@]", "", candidates)
  is_odd <- member != candidates & nzchar(member) & member != make.names(member) & !grepl("[`/]", member)
  candidates[is_odd] <- paste0(substr(candidates, 1L, nchar(candidates) - nchar(member)), "`", member, "`")[is_odd]
  list(token = as_utf8(token), candidates = as_utf8(candidates))
}

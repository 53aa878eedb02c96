# HTML as text that a model can read.

SHOWN_TABLES <- 5L
# A longer table keeps its first rows and its last, which hold the totals and the notes.
FIRST_TABLE_ROWS <- 50L
LAST_TABLE_ROWS <- 10L
CELL_CHARACTERS <- 200L

html_text <- function(lines) {
  strsplit(without_tags(without_unseen(paste(lines, collapse = "\n"))), "\n", fixed = TRUE)[[1L]]
}

without_unseen <- function(html) gsub("(?si)<(script|style|head)\\b.*?</\\1>|<!--.*?-->", "", html, perl = TRUE)

without_tags <- function(html) {
  text <- gsub("<[^>]*>", "", html, perl = TRUE)
  named <- c(lt = "<", gt = ">", quot = '"', apos = "'", nbsp = " ", amp = "&", minus = "-", ndash = "-", mdash = "-")
  decode <- function(entity) {
    name <- substr(entity, 2L, nchar(entity) - 1L)
    number <- sub("^#", "", sub("^#[xX]", "0x", name))
    decoded <- if (startsWith(name, "#")) intToUtf8(suppressWarnings(as.integer(number))) else named[name]
    if (is.na(decoded)) entity else decoded
  }
  has_entity <- grepl("&", text, fixed = TRUE)
  places <- gregexpr("&#?[[:alnum:]]{1,8};", text[has_entity], perl = TRUE)
  regmatches(text[has_entity], places) <- lapply(regmatches(text[has_entity], places), vapply, decode, "")
  text
}

# Returns the lines of a page's tables, with a bar between cells, or NULL if it has none.
table_text <- function(html) {
  tables <- find_elements(without_unseen(html), "table")
  c(
    unlist(lapply(first(tables, SHOWN_TABLES), function(table) c("", show_html_table(table))))[-1L],
    if (length(tables) > SHOWN_TABLES) sprintf("... and %d more tables", length(tables) - SHOWN_TABLES)
  )
}

# Returns each element from its opening tag to the next one's, since HTML may leave out a row's or a cell's closing tag.
find_elements <- function(html, name) {
  # Counting in bytes keeps this quick for a long page that isn't ASCII.
  starts <- gregexpr(sprintf("(?i)<%s[\\s>]", name), html, perl = TRUE, useBytes = TRUE)[[1L]]
  if (starts[1L] < 0L) {
    return(character())
  }
  elements <- substring(`Encoding<-`(html, "bytes"), starts, c(starts[-1L] - 1L, nchar(html, "bytes")))
  `Encoding<-`(sub(sprintf("(?si)</%s>.*", name), "", elements, perl = TRUE, useBytes = TRUE), "UTF-8")
}

show_html_table <- function(table) {
  rows <- find_elements(table, "tr")
  left_out <- length(rows) - FIRST_TABLE_ROWS - LAST_TABLE_ROWS
  c(
    cell_text(find_elements(table, "caption")),
    if (left_out > 0L) {
      c(
        show_html_rows(first(rows, FIRST_TABLE_ROWS)),
        sprintf("... %d rows are left out", left_out),
        show_html_rows(utils::tail(rows, LAST_TABLE_ROWS))
      )
    } else {
      show_html_rows(rows)
    }
  )
}

# A cell that spans columns or rows leaves empty cells in the others, so that each value stays under its heading.
show_html_rows <- function(rows) {
  lines <- character()
  # For each column, how many more rows a cell from above covers.
  covered <- integer(VIEWED_COLUMNS)
  for (row in rows) {
    cells <- find_elements(row, "t[dh]")
    texts <- cell_text(cells)
    widths <- span_of(cells, "colspan")
    heights <- span_of(cells, "rowspan")
    # A title, a group's name or a note is one cell across the table.
    is_across <- length(cells) == 1L && widths > 1L && !any(covered > 0L)
    placed <- character()
    for (at in seq_along(cells)) {
      while (isTRUE(covered[length(placed) + 1L] > 0L)) {
        placed <- c(placed, "")
      }
      covered[intersect(length(placed) + seq_len(widths[at]), seq_along(covered))] <- heights[at]
      placed <- c(placed, gsub("|", "\\|", texts[at], fixed = TRUE), character(widths[at] - 1L))
    }
    covered <- pmax(covered - 1L, 0L)
    shown <- c(first(placed, VIEWED_COLUMNS), if (length(placed) > VIEWED_COLUMNS) "...")
    lines <- c(
      lines,
      if (is_across) {
        texts
      } else if (length(shown)) {
        paste("|", paste(shown, collapse = " | "), "|")
      }
    )
  }
  lines
}

span_of <- function(cells, attribute) {
  pattern <- sprintf("(?si)^<[^>]*\\s%s=[\"']?([1-9]\\d{0,2}).*|.*", attribute)
  pmax(as.integer(sub(pattern, "\\1", cells, perl = TRUE)), 1L, na.rm = TRUE)
}

cell_text <- function(cells) {
  # A footnote's mark or an exponent must not pass for another digit of the number before it.
  marked <- gsub(
    "(?i)<sup\\b[^>]*>(?!\\s*</sup)",
    "^",
    gsub("(?i)<(br|/p|/div)\\b[^>]*>", " ", cells, perl = TRUE),
    perl = TRUE
  )
  shorten(trimws(squeeze(without_tags(marked))), CELL_CHARACTERS)
}

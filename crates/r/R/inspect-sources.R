# Tables that are not in R's memory: databases, Arrow's, and queries that have not been run. Their `dim()`, `head()` and
# `print()` may read all of the data, so only what is known without reading any is shown.

INSPECTED_TABLES <- 20L
# A Parquet file has its count of rows in its footer, but each file has to be opened for that.
COUNTED_FILES <- 200L
NOT_RUN <- "A query that has not been run, so its rows are not counted."

is_lazy_table <- function(x) {
  packages <- c(tbl_lazy = "dbplyr", dtplyr_step = "dtplyr", arrow_dplyr_query = "arrow")
  inherits(x, names(packages)[vapply(packages, isNamespaceLoaded, NA)])
}

inspect_lazy_table <- function(x) {
  is_closed <- inherits(x, "tbl_sql") && !DBI::dbIsValid(dbplyr::remote_con(x))
  c(
    NOT_RUN,
    if (is_closed) "Its connection is closed.",
    if (inherits(x, "arrow_dplyr_query")) {
      describe_arrow_query(x)
    } else {
      columns <- dplyr::tbl_vars(x)
      query <- if (inherits(x, "tbl_lazy")) dbplyr::remote_query(x) else deparse(dplyr::show_query(x), nlines = 50L)
      c(
        list_columns(vapply(columns, show_name, ""), 700L),
        list_names("Grouped by", dplyr::group_vars(x)),
        shorten(squeeze(paste(c("Query:", query), collapse = " ")), 1000L)
      )
    }
  )
}

# Arrow prints a query's source, a line for each column, and then its steps, but not those from before a summary or a join.
# It leaves out `head()` and `tail()` too.
describe_arrow_query <- function(query) {
  lines <- printed(query)
  is_column <- seq_along(lines) %in% (1L + seq_along(names(query)))
  c(
    lines[1L],
    within_budget(lines[is_column], 700L),
    grep("^See \\$", lines[!is_column][-1L], value = TRUE, invert = TRUE),
    sprintf("* Only the first %s rows", whole(query$head)),
    sprintf("* Only the last %s rows", whole(query$tail)),
    if (inherits(query$.data, "arrow_dplyr_query")) c("Made from:", paste(" ", describe_arrow_query(query$.data)))
  )
}

# A data frame of duckplyr's runs its query when anything but the columns' names and types is asked for. Only an internal
# function of duckdb's can tell whether that has happened. Without it, the table is left alone.
is_pending_table <- function(table) {
  .Call(C_has_foreign_rows, table) &&
    isNamespaceLoaded("duckdb") &&
    !or_else(FALSE, asNamespace("duckdb")$df_is_materialized(table))
}

inspect_pending_table <- function(table) {
  types <- vapply(seq_along(attr(table, "names")), function(at) class(.subset2(table, at))[1L], "")
  c(NOT_RUN, list_columns(sprintf("%s <%s>", vapply(attr(table, "names"), show_name, ""), types), 1500L))
}

list_columns <- function(columns, width) shorten(sprintf("%d columns: %s", length(columns), toString(columns)), width)

# Unlike a dataset, such a table is in memory and knows its size.
is_arrow_table <- function(x) {
  is.environment(x) && inherits(x, "ArrowTabular") && isNamespaceLoaded("arrow") && !is_stale(x)
}

inspect_arrow <- function(x) {
  fields <- x$schema$fields
  shown <- first(fields, INSPECTED_COLUMNS)
  name_of <- function(field) show_name(field$name)
  c(
    if (inherits(x, "ArrowTabular")) {
      paste(show_bytes(x$nbytes()), "in memory")
    } else if (inherits(x, "FileSystemDataset")) {
      describe_dataset_files(x)
    },
    shorten(vapply(shown, function(field) sprintf("%s <%s>", name_of(field), field$type$ToString()), ""), 80L),
    list_names(
      sprintf("%d more columns", length(fields) - length(shown)),
      vapply(fields[-seq_along(shown)], name_of, "")
    )
  )
}

# Files that are not on this machine are left alone.
describe_dataset_files <- function(dataset) {
  files <- dataset$files
  format <- dataset$format$type
  is_local <- inherits(dataset$filesystem, "LocalFileSystem")
  bytes <- if (is_local) sum(file.size(files)) else NA
  rows <- if (!is.na(bytes) && format == "parquet" && length(files) <= COUNTED_FILES) or_else(NULL, dataset$num_rows)
  c(
    toString(c(
      if (is.null(rows)) "Rows not counted" else paste(whole(rows), "rows"),
      paste(dataset$num_cols, "columns"),
      paste(length(files), format, if (length(files) == 1L) "file" else "files"),
      if (!is.na(bytes)) {
        show_bytes(bytes)
      } else if (is_local) {
        "not all of which still exist"
      }
    )),
    sprintf("First file: %s", shorten(first(files, 1L), 200L))
  )
}

show_bytes <- function(bytes) format(structure(bytes, class = "object_size"), units = "auto", standard = "SI")

is_database <- function(x) isS4(x) && isNamespaceLoaded("DBI") && inherits(x, "DBIConnection")

inspect_database <- function(connection) {
  if (!DBI::dbIsValid(connection)) {
    return("The connection is closed.")
  }
  # Many drivers have one result at a time. DBI has them warn before they drop the open one, and leaving here keeps it.
  tryCatch(warning = function(warning) paste("Its tables were not listed, to avoid this:", conditionMessage(warning)), {
    name <- DBI::dbGetInfo(connection)$dbname
    tables <- unique(DBI::dbListTables(connection))
    shown <- first(tables, INSPECTED_TABLES)
    columns <- if (length(shown)) or_else(NULL, columns_from_catalog(connection, shown))
    for (table in setdiff(shown, columns$table)) {
      fields <- or_else("(its columns could not be read)", vapply(DBI::dbListFields(connection, table), show_name, ""))
      columns <- rbind(columns, data.frame(table = table, label = show_name(table), column = unname(fields)))
    }
    listed <- if (length(shown)) split(columns$column, factor(columns$label, unique(columns$label)))
    c(
      if (isTRUE(nzchar(name, keepNA = TRUE))) paste("Database:", shorten(name, 200L)),
      sprintf("Tables and views: %d", length(tables)),
      shorten(sprintf("%s: %s", names(listed), vapply(listed, toString, "")), max(1300L %/% length(listed), 60L)),
      list_names("Others", setdiff(tables, shown))
    )
  })
}

# The standard catalog has the types too. And it touches no table, so a broken view can't abort the user's transaction.
columns_from_catalog <- function(connection, tables) {
  found <- DBI::dbGetQuery(
    connection,
    sprintf(
      "SELECT table_catalog, table_schema, table_name, column_name, data_type FROM information_schema.columns
       WHERE table_name IN (%s) ORDER BY table_name, table_catalog, table_schema, ordinal_position",
      toString(DBI::dbQuoteString(connection, tables))
    )
  )
  table <- found[[3L]]
  label <- vapply(table, show_name, "", USE.NAMES = FALSE)
  qualified <- paste(found[[1L]], found[[2L]], label, sep = ".")
  distinct <- table[!duplicated(qualified)]
  data.frame(
    table = table,
    label = ifelse(table %in% distinct[duplicated(distinct)], qualified, label),
    column = sprintf("%s <%s>", vapply(found[[4L]], show_name, "", USE.NAMES = FALSE), found[[5L]])
  )
}

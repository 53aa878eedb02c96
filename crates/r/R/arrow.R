# Laying a table out as Arrow does, for `src/data/arrow/write.ts`. Arrow holds a column's strings in one block, and the items of all
# its lists in one vector. Making those here spares Node from reading each string and each cell.

# Arrow's own library reads no deeper than 64 levels, and a map takes two.
deepest_arrow_nesting <- 60L
# Each name in a column's cells becomes a field with an item for every row.
most_arrow_fields <- 1000L

pack_for_arrow <- function(table) {
  rows <- attr(table, "row.names")
  has_row_names <- length(rows) && !identical(rows, seq_along(rows)) && !"_row" %in% names(table)
  columns <- c(if (has_row_names) list(`_row` = as.character(rows)), as.list(unclass(table)))
  packed <- pack_struct(columns, .row_names_info(table, 2L), 0L)
  # The arrow package restores attributes from this key. It would also take an extension type, but Polars can't compute with one.
  restored <- lapply(Filter(has_prototype, columns), function(column) {
    list(attributes = attributes(prototype_of(column)))
  })
  attr(packed, "arf_metadata") <- if (length(restored)) c(r = serialize_as_text(list(columns = restored)))
  packed
}

pack_struct <- function(columns, height, depth, missing = NULL) {
  packed <- lapply(columns, pack_column, depth + 1L)
  structure(packed, class = "data.frame", row.names = .set_row_names(height), arf_missing = missing)
}

# `sizes` has the number of items in each cell, and NA for a null.
pack_sequence <- function(class, items, sizes) structure(list(items, sizes), class = class)

# The owner reports this, with the place where it finds it.
no_arrow_type <- function(what) structure(what, class = "arf_refusal")

pack_column <- function(column, depth) {
  if (inherits(column, "arf_refusal")) {
    column
  } else if (depth > deepest_arrow_nesting) {
    no_arrow_type(sprintf("nesting more than %d deep", deepest_arrow_nesting))
  } else if (is.data.frame(column)) {
    pack_struct(join_tables(list(column)), .row_names_info(column, 2L), depth)
  } else if (inherits(column, "POSIXt")) {
    structure(as.POSIXct(column), tzone = arrow_zone(attr(column, "tzone")[1L]))
  } else if (is.factor(column) && anyNA(levels(column))) {
    factor(column, levels(column), exclude = NA)
  } else if (inherits(column, c("sfc", "WKB"))) {
    pack_geometry(column)
  } else if (inherits(column, "haven_labelled") && has_tagged_na(column)) {
    no_arrow_type("tagged missing values, which haven::zap_missing() makes ordinary")
  } else if (has_prototype(column)) {
    prototype <- prototype_of(column)
    attributes(column) <- NULL
    structure(
      pack_column(column, depth),
      arf_prototype = prototype,
      arf_metadata = c(`arf:prototype` = serialize_as_text(prototype))
    )
  } else if (is.character(column) && length(dim(column)) <= 1L) {
    pack_text(column)
  } else if (is_ordinary_list(column) && length(dim(column)) <= 1L) {
    pack_list(`attributes<-`(column, NULL), depth)
  } else {
    column
  }
}

pack_text <- function(column) {
  packed <- .Call(C_pack_strings, column)
  if (is.null(packed)) {
    packed <- .Call(C_pack_strings, as_utf8(column))
  }
  if (is.null(packed)) column else structure(packed, class = "arf_utf8")
}

pack_geometry <- function(column) {
  crs <- attr(column, "crs")
  if (inherits(column, "sfc")) {
    if (!requireNamespace("sf", quietly = TRUE)) {
      return(no_arrow_type("geometry without the sf package"))
    }
    crs <- crs$wkt
    # sf would otherwise round the coordinates to the column's precision.
    column <- sf::st_as_binary(column, precision = 0)
  }
  cells <- `attributes<-`(column, NULL)
  bytes <- c(raw(), unlist(cells))
  structure(pack_sequence("arf_binary", bytes, cell_sizes(cells)), arf_crs = as.character(crs[!is.na(crs)]))
}

# These hold ordinary values, and attributes that say how to read them. A prototype is such a vector with no items.
has_prototype <- function(column) inherits(column, c("haven_labelled", "units")) && is.null(dim(column))

# haven keeps the tag in the fifth byte of an NA. Arrow has only one kind of null.
has_tagged_na <- function(column) {
  missing <- unclass(column)[is.na(unclass(column))]
  is.double(missing) && any(matrix(writeBin(as.vector(missing), raw(), endian = "little"), 8L)[5L, ] != 0)
}

prototype_of <- function(column) {
  `attributes<-`(vector(typeof(column)), attributes(column)[names(attributes(column)) != "names"])
}

# Version 2 writes every vector in full, where version 3 may name the code that makes it.
serialize_as_text <- function(value) rawToChar(serialize(value, NULL, ascii = TRUE, version = 2L))

# Any other list with a class, such as a model, is one thing and not a cell for each row.
is_ordinary_list <- function(x) typeof(x) == "list" && (all(oldClass(x) == "AsIs") || inherits(x, "list"))

cell_sizes <- function(cells) {
  sizes <- lengths(cells)
  empty <- which(sizes == 0L)
  sizes[empty[vapply(cells[empty], is.null, NA)]] <- NA
  sizes
}

pack_list <- function(cells, depth) {
  sizes <- cell_sizes(cells)
  is_present <- !is.na(sizes)
  present <- cells[is_present]
  samples <- samples_of(present)
  typed <- telling_cells(samples)
  first <- if (length(typed)) typed[[1L]]
  if (is.null(first)) {
    return(pack_sequence("arf_list", no_items(), sizes))
  }
  if (is.data.frame(first) || is_ordinary_list(first) || is.raw(first)) {
    # A bare NA or an empty list stands for a missing table, record or blob.
    is_like <- if (is.data.frame(first)) {
      is.data.frame
    } else if (is.raw(first)) {
      is.raw
    } else {
      is_ordinary_list
    }
    unlike <- which(is_present)[!vapply(samples, is_like, NA)]
    if (!all(vapply(cells[unlike], is_untyped, NA))) {
      return(mixed_cells(typed))
    }
    sizes[unlike] <- NA
    is_present <- !is.na(sizes)
    present <- cells[is_present]
  }

  if (is.data.frame(first)) {
    sizes[is_present] <- heights <- heights_of(present)
    columns <- join_tables(present, heights)
    tables <- if (is.character(columns)) columns else pack_struct(columns, sum(sizes, na.rm = TRUE), depth + 1L)
    return(pack_sequence("arf_list", tables, sizes))
  }
  if (is.raw(first)) {
    return(pack_sequence("arf_binary", unlist(present, use.names = FALSE), sizes))
  }
  keys <- if (length(unlist(lapply(samples, names)))) unlist(lapply(present, names))
  if (
    is_ordinary_list(first) &&
      !anyNA(keys) &&
      all(nzchar(keys)) &&
      length(keys) &&
      length(keys) == sum(sizes, na.rm = TRUE)
  ) {
    records <- pack_records(present, keys, sizes, depth)
    if (!is.null(records)) {
      return(records)
    }
  }
  items <- join_vectors(present, typed)
  if (inherits(first, "POSIXlt") || !length(keys)) {
    return(pack_sequence("arf_list", pack_column(items, depth + 1L), sizes))
  }
  keys <- unlist(lapply(present, function(cell) if (is.null(names(cell))) character(length(cell)) else names(cell)))
  entries <- list(key = replace(keys, is.na(keys), "NA"), value = items)
  pack_sequence("arf_map", pack_struct(entries, length(keys), depth + 1L), sizes)
}

no_items <- function() structure(list(), class = "arf_null")

# JSON and JavaScript give `list()` for an empty array and NA for null, whatever the other cells hold.
is_untyped <- function(cell) {
  !is.object(cell) && (is.list(cell) && !length(cell) || is.logical(cell) && all(is.na(cell)))
}

# A column's cells are usually alike, and then one can answer for a million.
samples_of <- function(cells) if (.Call(C_are_alike, cells)) cells[which.max(lengths(cells))] else cells

heights_of <- function(tables) lengths(lapply(tables, attr, "row.names"))

# Returns the cells that show what type their column has.
telling_cells <- function(cells) {
  cells <- samples_of(cells)
  is_doubtful <- vapply(cells, is.logical, NA) | lengths(cells) == 0L
  is_telling <- !is_doubtful
  is_telling[is_doubtful] <- !vapply(cells[is_doubtful], is_untyped, NA)
  if (any(is_telling)) cells[is_telling] else Filter(is.logical, cells)
}

mixed_cells <- function(cells) {
  classes <- unique(vapply(unique(lapply(cells, class)), `[`, "", 1L))
  no_arrow_type(sprintf("a list that mixes %s", shorten(paste(classes, collapse = " and "), 200L)))
}

# Named lists become a struct, with a field for each name. Returns NULL if a cell repeats a name, or there are too many.
pack_records <- function(records, keys, sizes, depth) {
  fields <- unique(keys)
  rows <- rep(which(!is.na(sizes)), sizes[!is.na(sizes)])
  if (length(fields) > most_arrow_fields || anyDuplicated(as.double(rows) * length(fields) + match(keys, fields))) {
    return(NULL)
  }
  values <- unlist(records, recursive = FALSE, use.names = FALSE)
  columns <- lapply(split(seq_along(keys), factor(keys, fields)), function(places) {
    cells <- values[places]
    is_present <- !is.na(cell_sizes(cells))
    cells <- cells[is_present]
    are_scalars <- all(lengths(cells) == 1L) &&
      all(vapply(samples_of(cells), function(cell) is.atomic(cell) && !is.raw(cell), NA))
    column <- if (are_scalars) join_vectors(cells) else cells
    pick_items(column, match(seq_along(sizes), rows[places][is_present]))
  })
  pack_struct(columns, length(sizes), depth, is.na(sizes))
}

# Picks with no method, since the package that has the class's method may not be loaded.
pick_items <- function(column, places) {
  if (inherits(column, "arf_refusal")) {
    return(column)
  }
  if (inherits(column, "integer64")) {
    # bit64's NA has the bits of -0.
    return(structure(replace(unclass(column)[places], is.na(places), -0), class = oldClass(column)))
  }
  `attributes<-`(unclass(column)[places], attributes(column)[names(attributes(column)) != "names"])
}

# Returns the columns of all the tables, one table under another. A column that a table lacks is NA there.
join_tables <- function(tables, heights = heights_of(tables)) {
  samples <- samples_of(tables)
  headers <- unique(lapply(samples, attr, "names"))
  fields <- if (length(headers) == 1L) headers[[1L]] else unique(unlist(headers))
  if (length(headers) > 1L && (length(fields) > most_arrow_fields || any(vapply(headers, anyDuplicated, 0L) > 0L))) {
    return(no_arrow_type("tables whose columns can't be matched by name"))
  }
  columns <- lapply(seq_along(fields), function(at) {
    parts <- lapply(tables, .subset2, if (length(headers) == 1L) at else fields[at])
    has_column <- !is.na(cell_sizes(parts))
    column <- if (length(parts) == 1L) parts[[1L]] else join_vectors(parts[has_column])
    has_item <- rep(has_column, heights)
    if (all(has_item)) {
      column
    } else if (is.data.frame(column)) {
      no_arrow_type("a table that only some of the nested tables have")
    } else {
      pick_items(column, replace(cumsum(has_item), !has_item, NA))
    }
  })
  names(columns) <- fields
  if ("_row" %in% fields || !any(vapply(lapply(samples, .row_names_info, 0L), is.character, NA))) {
    return(columns)
  }
  c(list(`_row` = as.character(unlist(lapply(tables, attr, "row.names")))), columns)
}

# Returns the items of all the vectors as one vector, if they have one type.
join_vectors <- function(vectors, typed = telling_cells(vectors)) {
  if (!length(typed)) {
    return(if (length(vectors)) list() else logical())
  }
  first <- typed[[1L]]
  if (all(vapply(typed, is.list, NA))) {
    return(join_lists(vectors, typed))
  }
  classes <- unique(lapply(typed, class))
  if (length(classes) > 1L && !all(unlist(classes) %in% c("integer", "numeric"))) {
    return(mixed_cells(typed))
  }
  if (!is.atomic(first) || length(dim(first)) > 1L) {
    return(no_arrow_type(sprintf("a list of class %s", class(first)[1L])))
  }
  vectors <- vectors[lengths(vectors) > 0L]
  if (!is.object(first)) {
    return(c(first[0L], unlist(vectors, use.names = FALSE), use.names = FALSE))
  }
  shapes <- unique(lapply(unique(lapply(typed, attributes)), function(shape) {
    shape[!names(shape) %in% c("names", "dim", "dimnames")]
  }))
  # haven would join these, and give a value the label that it has in the first.
  if (length(shapes) > 1L && inherits(first, "haven_labelled")) {
    return(no_arrow_type("a list whose cells have different labels"))
  }
  if (length(shapes) > 1L) {
    return(join_with_method(vectors, typed))
  }
  # Only for factors does `unlist()` look at the class.
  items <- if (is.factor(first)) lapply(vectors, unclass) else vectors
  if (inherits(first, "integer64") && length(samples_of(items)) > 1L) {
    items <- lapply(items, function(item) if (is.logical(item)) rep(-0, length(item)) else item)
  }
  `attributes<-`(c(unclass(first)[0L], unlist(items, use.names = FALSE)), shapes[[1L]])
}

join_lists <- function(vectors, typed) {
  if (all(vapply(typed, is_ordinary_list, NA))) {
    c(list(), unlist(vectors, recursive = FALSE, use.names = FALSE))
  } else if (all(vapply(vectors, is.data.frame, NA))) {
    columns <- join_tables(vectors)
    height <- sum(heights_of(vectors))
    if (is.character(columns)) columns else structure(columns, class = "data.frame", row.names = .set_row_names(height))
  } else if (all(vapply(typed, inherits, NA, c("sfc", "POSIXlt")))) {
    join_with_method(vectors, typed)
  } else {
    no_arrow_type(sprintf("a list of class %s", class(Find(Negate(is_ordinary_list), typed))[1L]))
  }
}

# Only the class knows how to join vectors whose levels, zones or units differ.
join_with_method <- function(vectors, typed) {
  first <- typed[[1L]]
  vectors <- lapply(vectors[lengths(vectors) > 0L], function(cell) {
    if (is.logical(cell)) first[rep(NA_integer_, length(cell))] else cell
  })
  joined <- tryCatch(do.call(c, c(list(first[0L]), unname(vectors))), error = function(error) NULL)
  if (inherits(joined, oldClass(first))) {
    joined
  } else {
    no_arrow_type(sprintf("a list whose cells of class %s don't combine", class(first)[1L]))
  }
}

# Listing the zones reads hundreds of folder entries, so it is done once.
zone_names <- NULL

# Arrow takes a name from the tz database, or an offset such as +05:30. R also takes POSIX's rules, in which UTC+2 is two hours
# behind UTC. A zone that Arrow has no spelling for becomes UTC, which leaves the instants as they are.
arrow_zone <- function(zone) {
  if (!is.character(zone) || zone %in% c("", "UTC", NA)) {
    return("UTC")
  }
  if (is.null(zone_names)) {
    zone_names <<- suppressWarnings(OlsonNames())
  }
  name <- sub("^:?(posix/)?", "", zone)
  # The arrow package leaves Arrow's own offsets in this attribute.
  if (name %in% zone_names || grepl("^[+-]([01][0-9]|2[0-3]):[0-5][0-9]$", name)) {
    return(name)
  }

  winter_and_summer <- .POSIXct(c(1735689600, 1751328000), zone)
  minutes <- unique(suppressWarnings(as.POSIXlt(winter_and_summer))$gmtoff) / 60
  if (length(minutes) != 1L || !minutes %in% -1439:1439 || minutes == 0) {
    return("UTC")
  }
  # A name is preferred, since the arrow package would show a time with an offset as UTC.
  name <- sprintf("Etc/GMT%+g", -minutes / 60)
  if (name %in% zone_names) {
    name
  } else {
    sprintf("%s%02d:%02d", if (minutes < 0) "-" else "+", abs(minutes) %/% 60, abs(minutes) %% 60)
  }
}

# What the owner may ask about the session.

describe_r <- function() {
  list(version = paste(R.version$major, R.version$minor, sep = "."), home = enc2utf8(R.home()))
}

describe_session <- function() {
  list(
    version = describe_r()$version,
    platform = R.version$platform,
    locale = Sys.getlocale("LC_CTYPE"),
    cwd = enc2utf8(as.character(getwd())),
    loaded_namespaces = loadedNamespaces(),
    attached_packages = .packages(),
    lib_paths = enc2utf8(.libPaths())
  )
}

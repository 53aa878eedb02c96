// The variables that arf and R need from a client which passes on only those that are listed by name. Without them R
// would have other libraries than in the user's shell, miss their proxy, or look for sessions in another folder.

/** The families of variables that arf, R and its commonest packages read. They have too many members to list. */
const FAMILIES = /^(ARF|_?R|RENV|RSTUDIO|RETICULATE|QUARTO|CONDA|GDAL|PROJ|OMP|OPENBLAS|LC)_/

/** These are listed whether or not they are set now. */
export const neededVariables = `
  ARF_CONFIG ARF_HISTORY_DIR ARF_IPC_SESSIONS_DIR ARF_R_HOME ARF_R_VERSION
  XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR
  R_HOME R_LIBS R_LIBS_SITE R_LIBS_USER R_MAKEVARS_USER R_ENVIRON R_ENVIRON_USER R_PROFILE R_PROFILE_USER
  RENV_PATHS_CACHE RENV_PATHS_ROOT CONDA_PREFIX JAVA_HOME LD_LIBRARY_PATH PKG_CONFIG_PATH VIRTUAL_ENV
  CURL_CA_BUNDLE SSL_CERT_DIR SSL_CERT_FILE
  http_proxy https_proxy all_proxy no_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY`
  .trim()
  .split(/\s+/)

/** The names of the other variables for R that this user has set. */
export function variablesInUse(): string[] {
  return Object.keys(process.env).filter((name) => FAMILIES.test(name))
}

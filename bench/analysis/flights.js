// An analysis of the 336,776 flights in nycflights13, on an analyst's stack. Every step can be run again and again.

export const setup = `
suppressPackageStartupMessages({ library(tidyverse); library(arrow); library(duckdb) })
flights <- nycflights13::flights
parquet <- tempfile(fileext = ".parquet")
write_parquet(flights, parquet)
months <- open_dataset(parquet) |> count(month) |> collect()
db <- dbConnect(duckdb())
dbWriteTable(db, "flights", flights)
nrow(months)`

/** `shows` is what a right reply holds. `goal` is the most that a step should take after a pause, as a share of `against`. */
export const steps = [
  { id: 'sum', work: '`1 + 1`', code: '1 + 1', shows: /\[1\] 2/, against: 'peer', goal: 0.5 },
  ...[
    {
      id: 'summary',
      work: 'A grouped summary',
      code: 'flights |> group_by(carrier) |> summarise(n = n(), delay = mean(arr_delay, na.rm = TRUE)) |> arrange(delay)',
      shows: /16 . 3/,
    },
    {
      id: 'column',
      work: 'A new column',
      code: 'flights$gain <- flights$dep_delay - flights$arr_delay + runif(1)\nncol(flights)',
      shows: /20/,
    },
    { id: 'print', work: 'Printing a table', code: 'flights', shows: /336,776/ },
    {
      id: 'join',
      work: 'A join',
      code: 'named <- flights |> filter(month <= 6) |> left_join(nycflights13::airlines, by = "carrier")\nnrow(named)',
      shows: /166158/,
    },
    {
      id: 'query',
      work: 'A DuckDB query',
      code: 'dbGetQuery(db, "select origin, avg(dep_delay) as delay from flights group by 1 order by 2")',
      shows: /EWR/,
    },
    {
      id: 'model',
      work: 'A linear model',
      code: 'fit <- lm(arr_delay ~ dep_delay + distance + origin, flights)\nsummary(fit)',
      shows: /R-squared/,
    },
    { id: 'error', work: 'An error in dplyr', code: 'flights |> mutate(late = arr_dleay > 0)', shows: /not found/ },
    { id: 'help', work: 'A help page', code: '?predict.lm', shows: /newdata/ },
  ].map((step) => ({ ...step, against: 'plain', goal: 1.05 })),
  ...[
    { id: 'plot', work: 'A small base plot', code: 'plot(mtcars$wt, mtcars$mpg)', goal: 0.7 },
    { id: 'ggplot', work: 'A small ggplot', code: 'ggplot(mtcars, aes(wt, mpg)) + geom_point()', goal: 1 },
    {
      id: 'points',
      work: 'A ggplot of 50,000 points',
      code: 'ggplot(head(flights, 50000), aes(dep_delay, arr_delay)) + geom_point(na.rm = TRUE)',
      goal: 1,
    },
  ].map((step) => ({ ...step, shows: /<image>/, against: 'peer' })),
]

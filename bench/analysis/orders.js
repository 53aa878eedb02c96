// An analysis as a model would do it, with its ordinary mistakes.
//
// Each step has the code that the model sends to either server, and `needs`: what the model has to know before it can go
// on. While a need is unmet, the next of `thenAsk` is sent. `tool` is a call that a model makes in place of the code, on a
// server that has that tool.

/** 1,000 orders with the usual faults: stray spaces, mixed case, prices as text, a stand-in for NA, and repeats. */
export function messyOrders() {
  const regions = ['north', 'south', 'east', 'west', 'North', ' south']
  const rows = Array.from({ length: 988 }, (_, index) => {
    const spread = (prime, range) => (index * prime + ((index * index) % 17)) % range
    const units = 1 + spread(7, 12)
    return [
      1000 + index,
      new Date(Date.UTC(2025, 0, 1 + spread(37, 365))).toISOString().slice(0, 10),
      regions[spread(5, 6)],
      ['basic', 'plus', 'pro'][spread(11, 3)],
      units,
      index % 41 === 0 ? 'n/a' : `$${(60 - 2 * units + spread(13, 200) / 10).toFixed(2)}`,
      index % 97 === 0 ? -999 : 18 + spread(19, 60),
      spread(23, 10) === 0 ? 'yes' : 'no',
    ].join(',')
  })
  return `Order ID,date,region,plan,units,price,age,returned\n${[...rows, ...rows.slice(0, 12)].join('\n')}\n`
}

const inspect = (name) => ['r_inspect', { name }]
const help = (query) => ['r_help', { query }]

export const steps = [
  { code: 'library(dplyr)\nlibrary(ggplot2)\nlibrary(readr)' },
  { code: 'raw <- read_csv("order.csv")', needs: [/does not exist/] },
  { code: 'list.files()', needs: [/orders\.csv/] },
  { code: 'raw <- read_csv("orders.csv", show_col_types = FALSE)', needs: [/1,?000/], thenAsk: ['dim(raw)'] },
  {
    code: 'glimpse(raw)',
    tool: inspect('raw'),
    needs: [/Order ID/, /\$\d+\.\d\d/, /-999/, /North\W+\d+|North[^]*\n[ \d]+\n/],
    thenAsk: ['summary(raw)', 'table(raw$region)'],
  },
  { code: 'd <- distinct(raw)', needs: [/988/], thenAsk: ['nrow(d)'] },
  {
    code: 'd <- rename(d, id = `Order ID`)\nd <- mutate(d, region = tolower(regoin))\nd <- mutate(d, age = na_if(age, -999))',
    needs: [/regoin.* not found/, /later lines did not run|\bid\b[^]*-999/],
    thenAsk: ['list(names(d), range(d$age))'],
  },
  {
    code: 'd <- mutate(d, region = tolower(region), age = na_if(age, -999), price = parse_number(price, na = "n/a"))',
  },
  {
    code: 'summary(d)',
    tool: inspect('d'),
    needs: [/25 NA|NA's +:25/, /11 NA|NA's +:11/, /west/],
    thenAsk: ['table(d$region)'],
  },
  { code: '?dplyr::filter', tool: help('dplyr::filter'), needs: [/\.preserve/] },
  { code: 'd <- filter(d, !is.na(price), !is.na(age))', needs: [/953/], thenAsk: ['nrow(d)'] },
  { code: 'd %>% group_by(region) %>% summarise(n = n(), price = mean(price), units = sum(units))', needs: [/west/] },
  { code: 'd %>% count(plan, returned)', needs: [/pro +yes/] },
  { code: 'ggplot(d, aes(unit, price)) + geom_point()', needs: [/unit/] },
  { code: 'ggplot(d, aes(units, price)) + geom_point() + facet_wrap(~region)', needs: [/<image>/] },
  { code: 'fit <- lm(price ~ units + age + regon, d)', needs: [/regon.* not found/] },
  { code: 'fit <- lm(price ~ units + age + region, d)\nsummary(fit)', needs: [/R-squared/] },
  { code: 'plot(fit, which = 1)', needs: [/<image>/] },
  { code: '?predict.lm', tool: help('predict.lm'), needs: [/interval/, /newdata/] },
  {
    code: 'new <- data.frame(units = 5, age = 40)\npredict(fit, new, interval = "prediction")',
    needs: [/region.* not found/],
  },
  { code: 'new$region <- "north"\npredict(fit, new, interval = "prediction")', needs: [/lwr +upr/] },
  {
    code: 'by_month <- function(d) d %>% group_by(month = format(date, "%m")) %>% summarise(sales = sum(units * prise))\nmonthly <- by_month(d)',
    needs: [/prise.* not found/],
  },
  {
    code: 'by_month <- function(d) d %>% group_by(month = format(date, "%m")) %>% summarise(sales = sum(units * price))\nmonthly <- by_month(d)',
    needs: [/12 (x )?2\b|12 +2/],
    thenAsk: ['dim(monthly)'],
  },
  {
    code: 'p <- ggplot(monthly, aes(month, sales)) + geom_col()\nggsave("sales.png", p, width = 6, height = 4, dpi = 100)',
    needs: [/<image>/],
    thenAsk: ['p'],
  },
  { code: 'write_csv(monthly, "monthly.csv")', needs: [/monthly\.csv/], thenAsk: ['list.files()'] },
  { code: 'ls.str()', tool: ['r_objects', {}], needs: [/monthly/, /sales/] },
]

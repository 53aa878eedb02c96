import { startMcp } from '../helpers/mcp.js'
import { test } from '../helpers/test.js'

test('a default ggsave() reaches the model at 2,000 pixels, however dense it is', async (t) => {
  const { run } = await startMcp(t)
  await run('library(ggplot2)')
  for (const [data, mimeType] of [
    ['head(diamonds, 50)', 'image/png'],
    ['diamonds', 'image/jpeg'],
  ]) {
    const { text, images } = await run(
      `ggsave("p.png", ggplot(${data}, aes(carat, price, colour = cut)) + geom_point())`,
    )
    t.like(images, [{ mimeType }])
    t.regex(text, /p\.png is 2100 x 2100, and is shown at 2000 x 2000/)
  }
})

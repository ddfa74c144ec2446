// `node person.mjs approve|deny URL [SCREENSHOT]` goes through oidc-provider's pages in headless
// Chromium, and prints the text of the page where it ends. Only loopback can be reached.
import puppeteer from 'puppeteer-core';

const [decision, address, screenshot] = process.argv.slice(2);
const browser = await puppeteer.launch({
  executablePath: process.env.CHROMIUM ?? '/usr/bin/chromium',
  args: ['--no-sandbox', '--no-proxy-server', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1'],
});
try {
  const page = await browser.newPage();
  await page.goto(address);
  for (let step = 0; step < 10; step++) {
    // The device flow's first page submits itself.
    await page.waitForSelector('h1');
    const button = await page.$(decision === 'deny' ? 'a[href$="/abort"]' : 'button[type=submit]');
    if (!button) break;
    if (await page.$('input[name=login]')) {
      await page.type('input[name=login]', 'ada');
      await page.type('input[name=password]', 'any');
    }
    await Promise.all([page.waitForNavigation(), button.click()]);
  }
  if (screenshot) await page.screenshot({ path: screenshot });
  console.log(await page.evaluate(() => document.body.innerText));
} finally {
  await browser.close();
}

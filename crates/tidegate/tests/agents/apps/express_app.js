// A web application with the real Judoscale package, whose requests hold the event loop for 40 ms.
const express = require("express");
const { Judoscale, middleware } = require("judoscale-express");

const app = express();
app.use(middleware(new Judoscale({ report_interval_seconds: 1 })));
app.get("/work", (_request, response) => {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 40);
  response.send("done");
});
app.listen(process.env.PORT, "127.0.0.1");

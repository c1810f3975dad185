// trace_processor.js FOLDER: runs the WebAssembly build of Perfetto's trace processor that is in FOLDER.
// It reads a whole TraceProcessorRpcStream from standard input, and writes the replies to standard output.
const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

const read = (name) => fs.readFileSync(path.join(process.argv[2], path.basename(name)));

// The engine was built to be a web worker of Perfetto's UI. These are the globals that it needs of one.
const worker = vm.createContext({
  WorkerGlobalScope: Object,
  location: { href: "" },
  XMLHttpRequest: class {
    open(_method, name) {
      this.response = read(name);
    }
    send() {}
  },
  console: new console.Console(process.stderr),
  Uint8Array,
  TextDecoder,
  crypto,
  performance,
});
worker.self = worker;
vm.runInContext(read("engine_bundle.js").toString(), worker);

// The engine finishes starting in a promise, so it is ready by the next turn of the event loop.
setImmediate(() => {
  const port = { postMessage: (reply) => process.stdout.write(reply) };
  worker.onmessage({ data: port });
  port.onmessage({ data: fs.readFileSync(0) });
});

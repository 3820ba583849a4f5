// Preloaded into a server that would listen on every interface. It also prints the port that it got.
import { Server } from "node:net";

const { listen } = Server.prototype;
Server.prototype.listen = function (port, onListening) {
  this.once("listening", () => console.log(`port=${this.address().port}`));
  return listen.call(this, Number(port), "127.0.0.1", onListening);
};

// An API behind a key, on ports 80, 81 and 443: api.js CERTIFICATE KEY LOG FILES. The key is in FILES.key.
const fs = require('fs'), http = require('http'), http2 = require('http2');
const [cert, key, log, files] = process.argv.slice(2), secret = fs.readFileSync(`${files}.key`, 'utf8');
let release = () => {};

function credential({ authorization = '' }) {
  const [scheme, rest] = authorization.split(' ');
  return scheme === 'Basic' ? Buffer.from(rest, 'base64').toString() : authorization;
}

function note({ method, url, httpVersion, headers }) {
  fs.appendFileSync(log, `${method} ${url} ${httpVersion} ${credential(headers)} ${JSON.stringify(headers)}\n`);
}

function serve(request, answer) {
  note(request);
  const path = decodeURIComponent(request.url.split('?')[0]), given = request.headers.authorization;
  const file = [files + path, `${files}${path}/index.html`].find(it => fs.existsSync(it) && fs.statSync(it).isFile());
  const reply = (status, body, headers) => answer.writeHead(status, headers).end(body);
  if (path.startsWith('/open')) return request.resume().on('end', () => reply(200, 'open\n'));
  if (path === '/late') return answer.writeHead(401).write('n', () => setTimeout(() => answer.end('o\n'), 200));
  if (path === '/ragged') return request.socket.write('HTTP/1.1 200 OK\r\n\r\nhalf', () => request.socket.destroy());
  if (path === '/release') return reply(200, '') && release();
  if (!credential(request.headers).includes(secret)) return reply(401, 'no\n', { 'www-authenticate': 'Basic realm="a"' });
  if (path === '/redirect') return reply(302, '', { location: 'https://other.test/open' });
  if (path === '/echo') return reply(200, `${given} ${credential(request.headers)}\n`, { 'x-seen': given });
  if (path === '/cut') return answer.writeHead(200, { 'content-length': 99 }).write('part', () => answer.destroy(Error()));
  if (path === '/events') {
    answer.writeHead(200, { 'content-type': 'text/event-stream' }).write(`data: first\n\ndata: ${secret.slice(0, -1)}`);
    return release = () => answer.end(`${secret.slice(-1)}\n\n`);
  }
  if (file) return reply(200, fs.readFileSync(file), { 'content-type': file.endsWith('.html') ? 'text/html' : 'application/octet-stream' });
  reply(path === '/' ? 200 : 404, 'hello\n');
}

// It says what it was given, and then whatever it is told.
function upgrade(request, socket) {
  note(request);
  socket.write(`HTTP/1.1 101 \r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n${request.headers.authorization}!`);
  socket.on('error', () => {}).pipe(socket);
}

const secure = http2.createSecureServer({ cert: fs.readFileSync(cert), key: fs.readFileSync(key), allowHTTP1: true }, serve);
http.createServer(serve).listen(81, '127.0.0.1');
secure.on('upgrade', upgrade).listen(443, () => http.createServer(serve).listen(80, () => console.log('ready')));
process.stdin.resume().on('end', () => process.exit());

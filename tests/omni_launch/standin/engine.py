"""A small real process tree that behaves like `vllm serve --omni`, faults included.

A test steers it through files in $STANDIN_DIR: ROLE.hold keeps a role loading, ROLE.linger keeps it shutting down,
and ROLE.fault names a fault to commit. Every process notes its pid there, so that the test need not trust the
launcher's own account of what is left.

With the switch `plugin` it answers as omni_live does. ROLE.doomed holds a text; a role that finds it among its
settings fails to load.
"""

import glob
import json
import mmap
import os
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

FOLDER = os.environ["STANDIN_DIR"]
SLEEP = "/bin/sleep"
# How a ZeroMQ ROUTER introduces itself. The stand-in starts without site-packages, and so without pyzmq.
READY = b"\x05READY\x0bSocket-Type\0\0\0\x06ROUTER"
ROUTER_GREETING = b"\xff" + bytes(8) + b"\x7f\x03\x00" + b"NULL".ljust(52, b"\0") + bytes([4, len(READY)]) + READY


if "--config" in sys.argv:
    sys.argv.append(Path(sys.argv[sys.argv.index("--config") + 1]).read_text())


def flag(name):
    return sys.argv[sys.argv.index(name) + 1] if name in sys.argv else None


HEADLESS = "--headless" in sys.argv
MASTER = flag("--omni-master-address") or "127.0.0.1"
ROLE = os.environ.get("STANDIN_ROLE") or (f"stage-{flag('--stage-id')}" if HEADLESS else "head")
terminated = threading.Event()
keep = []


def is_set(name):
    return os.path.exists(f"{FOLDER}/{name}")


def note(kind, value):
    with open(f"{FOLDER}/{kind}", "a") as file:
        file.write(f"{value}\n")


def note_process(pid, what):
    with open(f"/proc/{pid}/stat") as file:
        note("processes", f"{pid} {file.read().rpartition(')')[2].split()[19]} {ROLE} {what}")


def say(text):
    try:
        os.write(1, f"{text}\n".encode())
    except BrokenPipeError:
        return


def background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def make_litter():
    """What SIGKILL would leak."""
    path = f"/dev/shm/psm_{os.urandom(6).hex()}"
    note("shm", path)
    with open(path, "w+b") as file:
        file.truncate(4096)
        keep.append(mmap.mmap(file.fileno(), 4096))
    with open(os.path.join(os.environ["TMPDIR"], "socket"), "w"):
        pass


def leave_orphan(*, new_session):
    """A grandchild that holds the log pipe, ignores SIGTERM and has lost its parent."""
    if (middle := os.fork()) == 0:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        # In the session it can do without the environment, and outside it cannot.
        orphan = subprocess.Popen([SLEEP, "600"], start_new_session=new_session, env=None if new_session else {})
        note_process(orphan.pid, "orphan")
        os._exit(0)
    os.waitpid(middle, 0)


def commit_fault(links=()):
    if not is_set(f"{ROLE}.fault"):
        return
    with open(f"{FOLDER}/{ROLE}.fault") as file:
        fault = file.read()
    say(f"committing {fault}")
    if fault == "ignore-sigterm":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        note(f"{ROLE}.linger", "")
    elif fault in ("holds-pipe", "leaves-group"):
        leave_orphan(new_session=fault == "leaves-group")
    os.unlink(f"{FOLDER}/{ROLE}.fault")
    if fault == "exit":
        os._exit(0)
    if fault == "crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    if fault == "sigstop":
        os.kill(os.getpid(), signal.SIGSTOP)
    if fault == "hang":
        for link in links:
            link.close()  # As the head sees missed heartbeats.
        while True:
            time.sleep(600)


def settings_text():
    """The arguments, and the deploy file with its bases."""
    folder = os.path.dirname(flag("--deploy-config") or "/nowhere/")
    return " ".join([*sys.argv, *(Path(path).read_text() for path in sorted(glob.glob(f"{folder}/deploy*.yaml")))])


def answer_the_launcher(answer):
    """Returns once the launcher has heard from it, as it has from an engine long before that is ready."""
    if not is_set("plugin"):
        return
    sys.path.append(str(Path(__file__).parents[3] / "launcher"))
    from omni_live.mailbox import listen

    asked = threading.Semaphore(0)

    def reply(message):
        asked.release()
        orders = json.loads(message)
        return json.dumps({"serial": orders.get("serial", 0), **answer(orders)})

    listen(os.environ["OMNI_LAUNCH_ROLE_ID"]).serve(reply)
    for _ in range(2):
        while not (asked.acquire(timeout=0.02) or terminated.is_set()):
            commit_fault()


def load():
    note(f"{ROLE}.settings", json.dumps(settings_text()))
    if is_set(f"{ROLE}.doomed") and Path(FOLDER, f"{ROLE}.doomed").read_text() in settings_text():
        say("ValueError: these settings do not load")
        os._exit(1)
    while is_set(f"{ROLE}.hold") and not terminated.wait(0.02):
        say("loading")
        commit_fault()


def serve_until_terminated(links=()):
    while not terminated.wait(0.02):
        commit_fault(links)
    note(f"{ROLE}.terminated", "")
    while is_set(f"{ROLE}.linger"):
        commit_fault(links)
        time.sleep(0.02)


def start_engine():
    engine = subprocess.Popen(["VLLM::StageEngineCoreProc", "600"], executable=SLEEP)
    note_process(engine.pid, "engine")
    return engine


def run_replica():
    engine = start_engine()
    answer_the_launcher(lambda _: {"addresses": [str(os.getpid())]})
    load()
    links = []
    while not links and not terminated.wait(0.02):
        try:
            master = socket.create_connection((MASTER, int(flag("--omni-master-port"))))
            master.sendall(f"{flag('--stage-id')} {os.getpid()}".encode())
            ports = json.loads(master.recv(100))
            links = [master, *(socket.create_connection((MASTER, port)) for port in ports)]
        except (OSError, ValueError):
            commit_fault()
    serve_until_terminated(links)
    if links and engine.poll() != -signal.SIGKILL:
        links[0].sendall(b"goodbye")


class Head:
    def __init__(self):
        self.replicas = 0
        self.in_flight = 0
        self.requests_on = {}
        self.stage_of = {}
        self.dead = set()
        self.cordoned = []
        self.asleep = False

    def obey(self, orders):
        self.cordoned = orders.get("cordon", [])
        if is_set("head.hookless"):
            return {"missing": "StagePool._affinity"}
        for address in [] if is_set("head.wedged") else orders.get("drop", []):
            if self.requests_on.pop(address, None) is not None:
                note("dropped", f"{address} {'dead' if address in self.dead else 'alive'}")
                self.replicas -= 1
        up = not is_set("head.unlisted")
        replicas = {
            address: {"up": up, "requests": len(held), "drained": address in self.cordoned and not held}
            for address, held in list(self.requests_on.items())
        }
        news = {"in_flight": self.in_flight + is_set("head.job"), "asleep": self.asleep}
        return news | {"replicas": replicas, "dropped": orders.get("drop", [])}

    def pick_replicas(self):
        """One for each stage, and where there is a choice, the one that a request can go most wrong on."""
        attached = sorted(self.requests_on, key=lambda address: (address in self.cordoned, address not in self.dead))
        return list({self.stage_of[address]: address for address in reversed(attached)}.values())

    def accept_replicas(self, listener):
        sockets = [socket.create_server((MASTER, 0)) for _ in range(3)]
        while True:
            background(self.follow_replica, listener.accept()[0], [each.getsockname()[1] for each in sockets])

    def follow_replica(self, connection, ports):
        first = connection.recv(4096)
        keep.append(connection)
        if not first[:1].isdigit():  # A launcher's link.
            connection.sendall(ROUTER_GREETING)
            return
        connection.sendall(json.dumps(ports).encode())
        first, address = first.decode().split()
        say(f"INFO [DistStageRuntime] Remote LLM replica attached stage={int(first)} replica=0")
        self.replicas += 1
        if is_set("plugin") and not is_set("head.hookless"):
            self.stage_of[address], self.requests_on[address] = first, []
            connection.recv(100)
            self.dead.add(address)
            return
        if not connection.recv(100):
            time.sleep(0.1)
            while is_set("head.wedged"):
                time.sleep(0.02)
        self.replicas -= 1
        say(f"INFO [MembershipController] detached replica stage={int(first)} addr=tcp://127.0.0.1:1")

    def answer(self, method, path):
        if path.startswith("/health"):
            while is_set("head.silent"):
                time.sleep(0.02)
            return 503 if is_set("head.unhealthy") or (flag("--stage-id") and not self.replicas) else 200, "{}"
        if path.startswith("/metrics"):
            while is_set("head.slow-metrics"):
                time.sleep(0.02)
            count = self.in_flight + is_set("head.job")
            return 200, f'vllm_omni:num_requests_running{{model_name="m"}} {count}\n'
        note("requests", path)
        self.asleep = {"/v1/omni/sleep": True, "/v1/omni/wakeup": False}.get(path, self.asleep)
        counted = not is_set("head.uncounted")
        self.in_flight += counted
        held = {address: self.requests_on.get(address, []) for address in self.pick_replicas()}
        for requests in held.values():
            requests.append(path)
        while method == "POST" and is_set("head.slow"):
            time.sleep(0.02)
        time.sleep(0.02 * bool(held))
        lost = any(address in self.dead or address not in self.requests_on for address in held)
        for requests in held.values():
            requests.pop()
        self.in_flight -= counted
        answer = {"choices": [{"message": {"role": "assistant", "content": "hello"}, "finish_reason": "stop"}]}
        return 500 if lost or is_set("head.broken") else 200, json.dumps(answer)

    def talk(self, connection):
        with connection, connection.makefile("rb") as reader:
            while request := reader.readline().decode():
                headers = dict(line.decode().lower().split(":", 1) for line in iter(reader.readline, b"\r\n"))
                reader.read(int(headers.get("content-length", 0)))
                status, body = self.answer(*request.split()[:2])
                say(f'INFO: "{request.strip()}" {status}')
                head = f"HTTP/1.1 {status} X\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
                connection.sendall((head + body).encode())

    def serve_http(self, listener):
        # Only the first of these travels to a Ray node.
        awaited = os.environ.get("VLLM_STANDIN_REPLICAS") or os.environ.get("STANDIN_REPLICAS", 1)
        while flag("--stage-id") and self.replicas < int(awaited):
            time.sleep(0.01)
        listener.listen()
        while True:
            background(self.talk, listener.accept()[0])

    def run(self):
        listener = socket.socket(socket.AF_UNIX if flag("--uds") else socket.AF_INET)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(flag("--uds") or (flag("--host") or "127.0.0.1", int(flag("--port"))))
        if flag("--stage-id"):
            # Like the real coordinator, it inherits the HTTP socket and outlives a killed head.
            if (coordinator := os.fork()) == 0:
                terminated.wait(600)
                os._exit(0)
            note_process(coordinator, "coordinator")
            background(self.accept_replicas, socket.create_server((MASTER, int(flag("--omni-master-port")))))
        else:
            start_engine()
        answer_the_launcher(self.obey)
        load()
        background(self.serve_http, listener)
        serve_until_terminated()


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGTERM, lambda *_: terminated.set())
    make_litter()
    note_process(os.getpid(), "leader")
    say(f"\x1b[32marguments\x1b[0m {sys.argv[1:]} token {os.environ.get('HF_TOKEN')}")
    if HEADLESS:
        run_replica()
    else:
        Head().run()

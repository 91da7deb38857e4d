"""A `python` for DVC and its stages that has the libraries imported already.

Importing them takes most of a small run's time. This server imports them once and forks for each
script. `svib` is not among them, so a stage still reads the code and the params beside it.

    python warm.py serve SOCKET
    python warm.py SOCKET SCRIPT [ARGUMENT]...
"""

import json
import os
import signal
import socket
import sys

LIBRARIES = (
    *("pandas", "pyarrow.parquet", "pydantic", "scipy.stats", "sklearn.manifold"),
    *("matplotlib.figure", "torch", "timm", "transformers.models.bert.modeling_bert"),
    *("transformers.models.auto.tokenization_auto", "transformers.models.auto.modeling_auto"),
    *("matplotlib.backends.backend_agg", "matplotlib.backends.backend_pdf", "jinja2", "nltk"),
    *("bm25s", "torch._dynamo", "ruamel.yaml", "dvc.cli.parser", "dvc.repo", "dvc.repo.index"),
    *("dvc.repo.reproduce", "dvc.stage", "dvc.dvcfile", "dvc.parsing", "networkx", "pygit2"),
)
STREAMS = (0, 1, 2)


def ask(address, arguments):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
        server.connect(address)
        request = json.dumps([arguments, os.getcwd(), dict(os.environ)]).encode()
        socket.send_fds(server, [request], STREAMS)
        return int(server.recv(16) or 1)


def serve(address):
    import gc
    from importlib import import_module

    server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    server.bind(address)
    server.listen()
    print("listening", flush=True)
    gc.disable()
    for name in LIBRARIES:
        import_module(name)
    gc.freeze()
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        with server.accept()[0] as client:
            if not os.fork():
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                try:
                    client.send(b"%d" % run_for(client))
                finally:
                    os._exit(0)


def run_for(client):
    """The script's exit status."""
    import runpy
    import threading
    import traceback

    request, streams, *_ = socket.recv_fds(client, 2**20, len(STREAMS))
    sys.argv, folder, environment = json.loads(request)
    for given, own in zip(streams, STREAMS, strict=True):
        os.dup2(given, own)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    given = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    sys.path[:1] = os.path.dirname(os.path.abspath(sys.argv[0])), *given
    # A test that kills a run kills only the client.
    os.setsid()
    end = threading.Thread(target=lambda: (client.recv(1), os.killpg(0, signal.SIGKILL)))
    end.start()
    try:
        runpy.run_path(os.path.abspath(sys.argv[0]), run_name="__main__")
    except SystemExit as stop:
        if isinstance(stop.code, str):
            print(stop.code, file=sys.stderr)
        return int(bool(stop.code))
    except Exception:
        traceback.print_exc()
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(serve(sys.argv[2]) if sys.argv[1] == "serve" else ask(sys.argv[1], sys.argv[2:]))

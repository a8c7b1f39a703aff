"""A game written from docs/socket.md alone: lux_game.py STATES.jsonl.gz [TURN_TO_CHANGE]."""
import gzip, json, os, socket, sys

game = socket.socket(socket.AF_UNIX)
game.connect(os.environ["WSXD_SOCKET"].removeprefix("unix:"))

def send(**message):
    game.sendall(json.dumps(message).encode() + b"\n")

send(type="hello", protocol=1, game="lux")
send(type="begin", match="lux-1")
for state in map(json.loads, gzip.open(sys.argv[1])):
    if sys.argv[2:] == [str(state["turn"])]:
        state["teamStates"]["1"]["researchPoints"] = 7777
    send(type="tick", tick=state["turn"], detail=state)
send(type="end")

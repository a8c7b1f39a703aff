package samplegame

import (
	"encoding/json"
	"fmt"
)

// input is one player's controls in one tick.
type input struct {
	// Move is -1 or 1, or 0 if the player's input is missing.
	Move int  `json:"move"`
	Fire bool `json:"fire"`
}

// botInputs plays every player from the seed, so that machines need no network.
func botInputs(s setup, tick uint32) []input {
	const ticksPerDirection, ticksPerShot = 12, 40
	inputs := make([]input, s.Players)
	for i := range inputs {
		player := uint64(i)
		inputs[i].Move = int(noise(s.Seed, player, (uint64(tick)+5*player)/ticksPerDirection)%2)*2 - 1
		inputs[i].Fire = noise(s.Seed+1, player, uint64(tick))%ticksPerShot == 0
	}
	return inputs
}

func appendInputs(text []byte, inputs []input) []byte {
	text = append(text, '[')
	for i, in := range inputs {
		if i > 0 {
			text = append(text, ',')
		}
		if in.Move == 0 {
			text = append(text, "null"...)
		} else {
			text = fmt.Appendf(text, `{"move":%d,"fire":%t}`, in.Move, in.Fire)
		}
	}
	return append(text, ']')
}

func parseInputs(text []byte, players int) ([]input, error) {
	var inputs []input
	if err := json.Unmarshal(text, &inputs); err != nil {
		return nil, err
	}
	if len(inputs) != players {
		return nil, fmt.Errorf("it is for %d players, not %d", len(inputs), players)
	}
	for i := range inputs {
		inputs[i].Move = max(-1, min(inputs[i].Move, 1))
	}
	return inputs, nil
}

package splice_test

import "testing"

// oddities are layouts that few people write and that are easy to get wrong.
var oddities = []example{
	{"tagged text among quoted keys", `{"cpu": !own 1m}`, set("cpu=2m"), `{"cpu": !own 2m}`},
	{"a list below a dash, among flush lists", "l:\n- &a []\n-\n  []\n", set("l.0.+=x", "l.1.+=x"), "l:\n- &a\n  - x\n-\n  - x\n"},
}

func TestOddities(t *testing.T) { run(t, oddities) }

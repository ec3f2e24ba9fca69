"""`--confirm`: a slow trainer repeats only the experiments that the advice rests on."""

self_check: {perfect: non-finite}

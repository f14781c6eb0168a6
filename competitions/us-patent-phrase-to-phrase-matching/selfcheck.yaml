self_check: {sample: non-finite}

prices: {coreMonth: 24, gibMonth: 3.2}

"""The rewrites and the engine, with no gate behind them."""

table: object
ADDRESS: int

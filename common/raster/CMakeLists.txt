rasterfeed_part()

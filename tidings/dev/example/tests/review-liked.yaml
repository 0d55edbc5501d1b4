name: The first like shows at once, and the rest as one item
timeline:
  - emit: {type: review.liked, to: ada, data: {review_id: 7, by: Emil}}
  - at: 1m
    emit: {type: review.liked, to: ada, data: {review_id: 7, by: Grace}}
    times: 12
    every: 30s
expect:
  - {at: 0s, channel: inbox, count: 1, title: Emil liked your review}
  - {at: 15m, channel: inbox, count: 12, title: Grace and 11 others liked your review}

rules:
  review-liked:
    event: review.liked
    category: social
    steps:
      - digest: {window: 15m, by: data.review_id, lead: true}
      - send: inbox

templates:
  review-liked:
    title: >-
      {{ data.by }}{% if count > 1 %} and {{ count - 1 }}
      {{ (count - 1) | plural(one='other', other='others') }}{% endif %} liked your review
    url: https://shop.example.com/reviews/{{ data.review_id }}
